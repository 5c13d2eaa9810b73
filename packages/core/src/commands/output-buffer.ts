import type { Gap } from "../contract/output.ts";
import { withoutSplitEnd, withoutSplitStart } from "./whole-characters.ts";

const EMPTY = Buffer.alloc(0);

/** Keeps the start and the end of a stream, `limit` bytes in all, and drops the middle. */
export class OutputBuffer {
  readonly #limit: number;
  readonly #headLimit: number;
  /** Holds the start of the stream and then its end. The second part becomes a ring buffer once the limit is reached. */
  #bytes: Buffer = EMPTY;
  #total: number = 0;

  constructor(limit: number) {
    this.#limit = limit;
    this.#headLimit = Math.ceil(limit / 2);
  }

  add(data: Uint8Array): void {
    const fitting = Math.max(0, Math.min(data.length, this.#limit - this.#total));
    if (fitting > 0) {
      this.#reserve(this.#total + fitting);
      this.#bytes.set(data.subarray(0, fitting), this.#total);
    }
    this.#total += data.length;
    const overflow = Math.min(data.length - fitting, this.#limit - this.#headLimit);
    if (overflow === 0) return;
    const latest = data.subarray(data.length - overflow);
    const start = this.#ringIndex(this.#total - overflow);
    this.#bytes.set(latest.subarray(0, this.#limit - start), start);
    this.#bytes.set(latest.subarray(this.#limit - start), this.#headLimit);
  }

  /** The text that was kept. A character that a cut would split is dropped whole. */
  finish(): { text: string; gap?: Gap } {
    if (this.#total <= this.#limit) return { text: this.#bytes.toString("utf8", 0, this.#total) };
    const oldest = this.#ringIndex(this.#total);
    const head = withoutSplitEnd(this.#bytes.subarray(0, this.#headLimit));
    const tail = withoutSplitStart(
      Buffer.concat([this.#bytes.subarray(oldest), this.#bytes.subarray(this.#headLimit, oldest)]),
    );
    const headText = head.toString();
    return {
      text: headText + tail.toString(),
      gap: { at: headText.length, bytes: this.#total - head.length - tail.length },
    };
  }

  #ringIndex(position: number): number {
    return this.#headLimit + ((position - this.#headLimit) % (this.#limit - this.#headLimit) || 0);
  }

  #reserve(size: number): void {
    if (size <= this.#bytes.length) return;
    const grown = Buffer.allocUnsafe(Math.min(this.#limit, Math.max(size, this.#bytes.length * 4)));
    this.#bytes.copy(grown, 0, 0, this.#total);
    this.#bytes = grown;
  }
}
