import { Writable } from "node:stream";
import { callbackify } from "node:util";

/** envd holds a whole request in the sandbox's memory, more than once. This fits a batch of the engine and its line. */
const MAX_REQUEST_BYTES = 4.25 * 1024 * 1024;

/**
 * A process's stdin, as requests. Two under way could arrive in either order, so each waits for the one before, and
 * takes along all that was written meanwhile or in the same turn of the event loop.
 */
export class Input extends Writable {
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
