import type { SpooledOutput } from "@execenv/core/adapter";

/** Keeps at least the last `keptBytes` of one output stream, in a buffer of at most about twice that size. */
export class OutputSpool {
  readonly #keptBytes: number;
  #bytes: Buffer = Buffer.alloc(0);
  #start: number = 0;
  #size: number = 0;

  constructor(keptBytes: number) {
    this.#keptBytes = keptBytes;
  }

  add(data: Uint8Array): void {
    if (this.#size + data.length > this.#bytes.length) this.#makeRoom(data.length);
    this.#bytes.set(data, this.#size);
    this.#size += data.length;
  }

  /** Returns the kept output from this stream offset on, without copying. Later writes do not change those bytes. */
  since(offset: number): SpooledOutput {
    const start = Math.max(offset, this.#start);
    return { start, data: this.#bytes.subarray(start - this.#start, this.#size) };
  }

  #makeRoom(needed: number): void {
    const kept = this.#bytes.subarray(Math.max(0, this.#size - this.#keptBytes), this.#size);
    this.#bytes = Buffer.allocUnsafe(kept.length + Math.max(kept.length, needed));
    this.#start += this.#size - kept.length;
    this.#size = kept.copy(this.#bytes);
  }
}
