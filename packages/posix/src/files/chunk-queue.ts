import { setImmediate } from "node:timers/promises";

const MAX_BACKLOG_BYTES = 1024 * 1024;
const BATCH_BYTES = 256 * 1024;

/** Turns a channel's chunks into an async iterator, and pauses the channel while the reader is behind. */
export class ChunkQueue implements AsyncIterator<Uint8Array> {
  readonly #setPaused: (paused: boolean) => void;
  readonly #cancellation: AbortController = new AbortController();
  readonly #chunks: Uint8Array[] = [];
  #backlog: number = 0;
  #end: { failure: unknown } | undefined;
  #wake: () => void = () => {};

  constructor(setPaused: (paused: boolean) => void) {
    this.#setPaused = setPaused;
  }

  /** Aborts when the reader stops iterating. */
  get cancelled(): AbortSignal {
    return this.#cancellation.signal;
  }

  push(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#changeBacklog(chunk.length);
    this.#wake();
  }

  /** Ends the queue. The reader gets the remaining chunks, and then the failure if there is one. */
  end(failure?: unknown): void {
    this.#end ??= { failure };
    this.#wake();
  }

  async next(): Promise<IteratorResult<Uint8Array>> {
    while (this.#chunks.length === 0 && !this.#end) await new Promise<void>((resolve) => (this.#wake = resolve));
    // Wait for more chunks and join them: one copy costs less than passing each small chunk through a web stream.
    if (!this.#end && this.#backlog < BATCH_BYTES) await setImmediate();
    const [first, ...rest] = this.#chunks.splice(0);
    if (first) {
      const value = rest.length === 0 ? first : Buffer.concat([first, ...rest]);
      this.#changeBacklog(-value.length);
      return { done: false, value };
    }
    if (this.#end?.failure !== undefined) throw this.#end.failure;
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<Uint8Array>> {
    this.#chunks.length = 0;
    this.end();
    this.#cancellation.abort();
    return { done: true, value: undefined };
  }

  #changeBacklog(bytes: number): void {
    this.#backlog += bytes;
    // Once the queue has ended, the channel may be serving another call, and must not be paused.
    if (!this.#end) this.#setPaused(this.#backlog > MAX_BACKLOG_BYTES);
  }
}
