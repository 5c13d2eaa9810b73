const BATCH_BYTES = 4 * 1024 * 1024;
const NO_BYTES = Buffer.alloc(0);

/**
 * Sends a stream of chunks as payloads. Chunks that arrive while a payload is in flight are joined into the next one, so
 * that small chunks do not cost a round trip and a process each.
 */
export class Batcher {
  readonly #send: (payload: Uint8Array) => Promise<void>;
  readonly #maxInFlight: number;
  /** Oldest first. A failed send stays in the list, so that later calls throw its error. */
  readonly #inFlight: Promise<void>[] = [];
  readonly #freeBuffers: Buffer[] = [];
  #batch: Buffer = NO_BYTES;
  #size: number = 0;

  /** The promises of `send` must resolve in order, once the target has read the payload. Its buffer is then reused. */
  constructor(send: (payload: Uint8Array) => Promise<void>, maxInFlight: number = 1) {
    this.#send = send;
    this.#maxInFlight = maxInFlight;
  }

  /** Resolves once the bytes have been copied. It only has to wait if a full batch is waiting to be sent. */
  async add(bytes: Uint8Array): Promise<void> {
    for (let offset = 0; offset < bytes.length; ) {
      while (this.#size === BATCH_BYTES) await this.#inFlight[0];
      const part = bytes.subarray(offset, offset + BATCH_BYTES - this.#size);
      this.#reserve(this.#size + part.length);
      this.#batch.set(part, this.#size);
      this.#size += part.length;
      offset += part.length;
      this.#sendIfAllowed();
    }
  }

  /** Resolves when the target has read everything. */
  async flush(): Promise<void> {
    while (this.#inFlight.length > 0) await this.#inFlight[0];
  }

  #sendIfAllowed(): void {
    const limit = this.#size === BATCH_BYTES ? this.#maxInFlight : 1;
    if (this.#size === 0 || this.#inFlight.length >= limit) return;
    const buffer = this.#batch;
    const sending = this.#send(buffer.subarray(0, this.#size)).then(() => {
      void this.#inFlight.shift();
      this.#freeBuffers.push(buffer);
      this.#sendIfAllowed();
    });
    sending.catch(() => {});
    this.#inFlight.push(sending);
    this.#batch = NO_BYTES;
    this.#size = 0;
  }

  #reserve(size: number): void {
    if (this.#size === 0) this.#batch = this.#freeBuffers.pop() ?? NO_BYTES;
    if (size <= this.#batch.length) return;
    const grown = Buffer.allocUnsafe(Math.min(BATCH_BYTES, size * 4));
    this.#batch.copy(grown, 0, 0, this.#size);
    this.#batch = grown;
  }
}
