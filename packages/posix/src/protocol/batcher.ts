const BATCH_BYTES = 4 * 1024 * 1024;
const NOTHING = Buffer.alloc(0);

/**
 * Sends a stream of chunks as payloads. What comes while one is under way is gathered for the next, so that small
 * chunks do not cost a round trip and a process each.
 */
export class Batcher {
  readonly #send: (payload: Uint8Array) => Promise<void>;
  readonly #maxUnderWay: number;
  /** Oldest first. One that has failed stays. */
  readonly #underWay: Promise<void>[] = [];
  readonly #spares: Buffer[] = [];
  #filling: Buffer = NOTHING;
  #size: number = 0;

  /** `send` resolves, in order, when the target has taken the payload, whose memory is then used again. */
  constructor(send: (payload: Uint8Array) => Promise<void>, maxUnderWay: number = 1) {
    this.#send = send;
    this.#maxUnderWay = maxUnderWay;
  }

  /** Resolves once the bytes are copied. It waits only while a full batch does. */
  async add(bytes: Uint8Array): Promise<void> {
    for (let offset = 0; offset < bytes.length; ) {
      while (this.#size === BATCH_BYTES) await this.#underWay[0];
      const part = bytes.subarray(offset, offset + BATCH_BYTES - this.#size);
      this.#reserve(this.#size + part.length);
      this.#filling.set(part, this.#size);
      this.#size += part.length;
      offset += part.length;
      this.#sendIfDue();
    }
  }

  /** Resolves when the target has taken everything. */
  async flush(): Promise<void> {
    while (this.#underWay.length > 0) await this.#underWay[0];
  }

  #sendIfDue(): void {
    const room = this.#size === BATCH_BYTES ? this.#maxUnderWay : 1;
    if (this.#size === 0 || this.#underWay.length >= room) return;
    const memory = this.#filling;
    const sending = this.#send(memory.subarray(0, this.#size)).then(() => {
      void this.#underWay.shift();
      this.#spares.push(memory);
      this.#sendIfDue();
    });
    sending.catch(() => {});
    this.#underWay.push(sending);
    this.#filling = NOTHING;
    this.#size = 0;
  }

  #reserve(size: number): void {
    if (this.#size === 0) this.#filling = this.#spares.pop() ?? NOTHING;
    if (size <= this.#filling.length) return;
    const grown = Buffer.allocUnsafe(Math.min(BATCH_BYTES, size * 4));
    this.#filling.copy(grown, 0, 0, this.#size);
    this.#filling = grown;
  }
}
