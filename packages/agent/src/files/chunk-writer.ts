const CHUNK_BYTES = 64 * 1024;
/** For fewer bytes than this, a JavaScript loop is faster than `Buffer.copy`. */
const SHORT_BYTES = 32;

/** Batches many small writes into chunks for a stream. A large write becomes its own chunk, without a copy. */
export class ChunkWriter {
  /** The completed chunks. The caller removes them from this array. */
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
