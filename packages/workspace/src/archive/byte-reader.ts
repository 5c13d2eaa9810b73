import { damagedArchive } from "./errors.ts";

/** Reads exact numbers of bytes from a stream whose chunks have any size. */
export class ByteReader {
  /** The number of bytes read so far. */
  position: number = 0;
  readonly #chunks: AsyncIterator<Uint8Array>;
  #chunk: Buffer = Buffer.alloc(0);
  #at: number = 0;

  constructor(chunks: AsyncIterable<Uint8Array>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /** Reads `count` bytes if the current chunk has them. This avoids an `await` per header, which would dominate. */
  takeIfBuffered(count: number): Buffer | undefined {
    return count <= this.#chunk.length - this.#at ? this.#advance(count) : undefined;
  }

  async take(count: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for await (const part of this.upTo(this.position + count)) parts.push(part);
    return Buffer.concat(parts);
  }

  /** Yields the bytes from the current position up to `position`, as they arrive. */
  async *upTo(position: number): AsyncGenerator<Buffer> {
    while (this.position < position) {
      if (await this.isAtEnd()) throw damagedArchive("it ends in the middle of an entry");
      yield this.#advance(Math.min(position - this.position, this.#chunk.length - this.#at));
    }
  }

  async skipTo(position: number): Promise<void> {
    for await (const _ of this.upTo(position));
  }

  async isAtEnd(): Promise<boolean> {
    while (this.#at === this.#chunk.length) {
      const { done, value } = await this.#chunks.next();
      if (done) return true;
      this.#chunk = Buffer.from(value.buffer, value.byteOffset, value.length);
      this.#at = 0;
    }
    return false;
  }

  async close(): Promise<void> {
    await this.#chunks.return?.();
  }

  #advance(count: number): Buffer {
    this.#at += count;
    this.position += count;
    return this.#chunk.subarray(this.#at - count, this.#at);
  }
}
