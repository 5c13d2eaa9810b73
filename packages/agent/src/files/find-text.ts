import { CR, LF } from "./line-ends.ts";

/** The text to search for in a file. */
export interface Pattern {
  /** Must not be empty. */
  bytes: Buffer;
  /** If true, bytes must match exactly. Otherwise a `\n` in the pattern also matches `\r\n`. */
  isExact: boolean;
}

/** How many leading bytes of the pattern `Buffer.indexOf` searches for. Its worst-case time grows with this number. */
const PREFIX_BYTES = 16;

/**
 * Finds a pattern in a file, range by range, with the Knuth-Morris-Pratt algorithm. It takes linear time for any input,
 * and handles `\r\n` without making a normalized copy of the file.
 */
export class TextFinder {
  readonly #file: Buffer;
  readonly #pattern: Pattern;
  readonly #allowsOverlap: boolean;
  /** KMP's failure table: for each prefix of the pattern, the length of its longest proper prefix that is a suffix. */
  readonly #fallback: Int32Array;
  /** Every match starts with these bytes. It may be empty. */
  readonly #prefix: Buffer;
  #matched = 0;
  #ends = new Uint32Array(0);

  constructor(file: Buffer, pattern: Pattern, { allowsOverlap }: { allowsOverlap: boolean }) {
    this.#file = file;
    this.#pattern = pattern;
    this.#allowsOverlap = allowsOverlap;
    this.#fallback = fallbackTable(pattern.bytes);
    const start = pattern.bytes.subarray(0, PREFIX_BYTES);
    this.#prefix = start.includes(LF) ? start.subarray(0, start.indexOf(LF)) : start;
  }

  /**
   * Returns the end offset of each match that ends in this range. The range must start where the previous one ended.
   * The next call overwrites the returned array.
   */
  scan(from: number, to: number): Uint32Array {
    if (this.#ends.length < to - from) this.#ends = new Uint32Array(to - from);
    const file = this.#file;
    const fallback = this.#fallback;
    const { bytes: pattern, isExact } = this.#pattern;
    const ends = this.#ends;
    let count = 0;
    let matched = this.#matched;
    for (let at = matched === 0 ? this.#firstCandidate(from, to) : from; at < to; at++) {
      const byte = file[at];
      if (byte === CR && !isExact && file[at + 1] === LF) continue;
      while (matched > 0 && pattern[matched] !== byte) matched = fallback[matched] as number;
      if (pattern[matched] !== byte || ++matched < pattern.length) continue;
      ends[count++] = at + 1;
      matched = this.#allowsOverlap ? (fallback[matched] as number) : 0;
    }
    this.#matched = matched;
    return ends.subarray(0, count);
  }

  /** Skips to the first possible match with `Buffer.indexOf`, which is many times faster than the loop in `scan`. */
  #firstCandidate(from: number, to: number): number {
    const found = this.#file.subarray(from, to + this.#prefix.length).indexOf(this.#prefix);
    return found < 0 ? to : from + found;
  }
}

function fallbackTable(pattern: Buffer): Int32Array {
  const table = new Int32Array(pattern.length + 1);
  for (let at = 1, matched = 0; at < pattern.length; at++) {
    while (matched > 0 && pattern[matched] !== pattern[at]) matched = table[matched] as number;
    if (pattern[matched] === pattern[at]) matched++;
    table[at + 1] = matched;
  }
  return table;
}
