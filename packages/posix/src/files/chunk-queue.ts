import { setImmediate } from "node:timers/promises";

const BACKLOG_BYTES = 1024 * 1024;
const BATCH_BYTES = 256 * 1024;

/** A channel's chunks as an iterator, which pauses the channel while its reader lags. */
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

  /** Aborts when the reader has left. */
  get unwanted(): AbortSignal {
    return this.#cancellation.signal;
  }

  push(chunk: Uint8Array): void {
    this.#chunks.push(chunk);
    this.#account(chunk.length);
    this.#wake();
  }

  /** No more will come. The reader gets what has, and then the failure if there is one. */
  end(failure?: unknown): void {
    this.#end ??= { failure };
    this.#wake();
  }

  async next(): Promise<IteratorResult<Uint8Array>> {
    while (this.#chunks.length === 0 && !this.#end) await new Promise<void>((resolve) => (this.#wake = resolve));
    // Each step of a web stream, and of whatever it is piped to, costs more than a copy of what a link delivers at once.
    if (!this.#end && this.#backlog < BATCH_BYTES) await setImmediate();
    const [first, ...rest] = this.#chunks.splice(0);
    if (first) {
      const value = rest.length === 0 ? first : Buffer.concat([first, ...rest]);
      this.#account(-value.length);
      return { done: false, value };
    }
    if (this.#end?.failure !== undefined) throw this.#end.failure;
    return { done: true, value: undefined };
  }

  return(): Promise<IteratorResult<Uint8Array>> {
    this.#chunks.length = 0;
    this.end();
    this.#cancellation.abort();
    return Promise.resolve({ done: true, value: undefined });
  }

  #account(bytes: number): void {
    this.#backlog += bytes;
    // After the end, the channel may be serving another call.
    if (!this.#end) this.#setPaused(this.#backlog > BACKLOG_BYTES);
  }
}
