import { untilAborted } from "@execenv/core/adapter";

const BATCH_BYTES = 4 * 1024 * 1024;

/**
 * Sends a stream of chunks as payloads, of which only one can be under way. What comes meanwhile is gathered for the
 * next, so that small chunks do not cost a round trip and a process each.
 */
export class Batcher {
  readonly #send: (payload: Uint8Array) => Promise<void>;
  readonly #failure: AbortController = new AbortController();
  #filling: Buffer = Buffer.alloc(0);
  #spare: Buffer = Buffer.alloc(0);
  #size: number = 0;
  /** Stays rejected once a payload has failed. */
  #sending: Promise<void> | undefined;

  /** `send` resolves when the target has taken the payload, whose memory is then used again. */
  constructor(send: (payload: Uint8Array) => Promise<void>) {
    this.#send = send;
  }

  /** Resolves once the bytes are copied. It waits only while a full batch does. */
  async add(bytes: Uint8Array): Promise<void> {
    for (let offset = 0; offset < bytes.length; ) {
      while (this.#size === BATCH_BYTES) await this.#sending;
      const part = bytes.subarray(offset, offset + BATCH_BYTES - this.#size);
      this.#reserve(this.#size + part.length);
      this.#filling.set(part, this.#size);
      this.#size += part.length;
      offset += part.length;
      if (!this.#sending) this.#sendBatch();
    }
  }

  /** Waits for `work`, such as a source's next chunk, but throws as soon as a payload has failed. */
  whileSound<T>(work: Promise<T>): Promise<T> {
    return untilAborted(work, this.#failure.signal).catch((thrown: unknown) => {
      throw this.#failure.signal.aborted ? this.#failure.signal.reason : thrown;
    });
  }

  /** Resolves when the target has taken everything. */
  async flush(): Promise<void> {
    while (this.#sending) await this.#sending;
  }

  #sendBatch(): void {
    const payload = this.#filling.subarray(0, this.#size);
    [this.#filling, this.#spare] = [this.#spare, this.#filling];
    this.#size = 0;
    this.#sending = this.#send(payload).then(() => {
      this.#sending = undefined;
      if (this.#size > 0) this.#sendBatch();
    });
    this.#sending.catch((thrown: unknown) => this.#failure.abort(thrown));
  }

  #reserve(size: number): void {
    if (size <= this.#filling.length) return;
    const grown = Buffer.allocUnsafe(Math.min(BATCH_BYTES, size * 2));
    this.#filling.copy(grown, 0, 0, this.#size);
    this.#filling = grown;
  }
}
