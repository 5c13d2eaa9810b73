/** Collects a reply into an unpooled Buffer. Through `.buffer`, a pooled one would expose other data to the caller. */
export class ReplyBytes {
  #size: number = 0;
  #expected: Buffer | undefined;
  #filled: number = 0;
  readonly #chunks: Buffer[] = [];

  get size(): number {
    return this.#size;
  }

  /** Allocates the result in advance, so that a large reply is copied as it arrives and its chunks need not be kept. */
  expect(size: number): void {
    if (this.#size === 0) this.#expected = Buffer.allocUnsafeSlow(size);
  }

  add(bytes: Buffer): void {
    const copied = this.#expected ? bytes.copy(this.#expected, this.#filled) : 0;
    this.#filled += copied;
    this.#size += bytes.length;
    if (copied < bytes.length) this.#chunks.push(bytes.subarray(copied));
  }

  join(): Buffer {
    if (this.#expected?.length === this.#size) return this.#expected;
    const joined = Buffer.allocUnsafeSlow(this.#size);
    let offset = this.#expected?.copy(joined, 0, 0, this.#filled) ?? 0;
    for (const chunk of this.#chunks) offset += chunk.copy(joined, offset);
    return joined;
  }
}
