import { Writable } from "node:stream";
import { callbackify } from "node:util";

/** Limits envd's memory use, since it holds several copies of a request. The engine's largest write still fits. */
const MAX_REQUEST_BYTES = 4.25 * 1024 * 1024;

/**
 * A process's stdin, sent as HTTP requests. Concurrent requests could arrive out of order, so only one is in flight.
 * Each carries everything written since the last, including all writes from the same iteration of the event loop.
 */
export class ProcessInput extends Writable {
  readonly #send: (bytes: Buffer) => Promise<void>;

  constructor(send: (bytes: Buffer) => Promise<void>) {
    super();
    this.#send = send;
  }

  override write(...args: [chunk: unknown, ...rest: never[]]): boolean {
    if (this.writableCorked === 0) {
      this.cork();
      setImmediate(() => this.uncork());
    }
    return super.write(...args);
  }

  override _writev(chunks: { chunk: Buffer }[], done: (error: Error | null) => void): void {
    callbackify(() => this.#sendAll(chunks.map(({ chunk }) => chunk)))(done);
  }

  async #sendAll(chunks: Buffer[]): Promise<void> {
    let parts: Buffer[] = [];
    let room = MAX_REQUEST_BYTES;
    for (let rest of chunks) {
      while (rest.length > room) {
        await this.#send(Buffer.concat([...parts, rest.subarray(0, room)]));
        [rest, parts, room] = [rest.subarray(room), [], MAX_REQUEST_BYTES];
      }
      parts.push(rest);
      room -= rest.length;
    }
    await this.#send(Buffer.concat(parts));
  }
}
