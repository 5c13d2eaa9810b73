const CHUNK_BYTES = 64 * 1024;
/** Below this, a loop is faster than a native copy. */
const SHORT_BYTES = 32;

/** Joins any number of short pieces into chunks for a stream. A long piece is passed on without a copy. */
export class ChunkWriter {
  /** Finished chunks, for the caller to take out. */
  readonly chunks: Uint8Array[] = [];
  #current: Buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  #start = 0;
  #end = 0;

  write(source: Buffer, from: number, to: number): void {
    if (to - from >= CHUNK_BYTES) {
      this.flush();
      this.chunks.push(source.subarray(from, to));
      return;
    }
    if (this.#end + to - from > CHUNK_BYTES) {
      this.flush();
      this.#current = Buffer.allocUnsafe(CHUNK_BYTES);
      this.#start = this.#end = 0;
    }
    if (to - from >= SHORT_BYTES) this.#end += source.copy(this.#current, this.#end, from, to);
    else for (let at = from; at < to; at++) this.#current[this.#end++] = source[at] as number;
  }

  flush(): void {
    if (this.#end > this.#start) this.chunks.push(this.#current.subarray(this.#start, this.#end));
    this.#start = this.#end;
  }
}
