// This file works on bytes, so that content that is not valid UTF-8 is preserved.
import { throwIfAborted } from "@execenv/core/adapter";
import { ChunkWriter } from "./chunk-writer.ts";
import { type Pattern, TextFinder } from "./find-text.ts";
import { CR, LF } from "./line-ends.ts";
import { slicesOf } from "./slices.ts";

const CRLF = Buffer.from("\r\n");

/**
 * Streams the file's content with each match replaced. Only the bytes that differ between the pattern and the
 * replacement change. Unless the pattern is exact, inserted lines get the line ending of the surrounding lines.
 */
export async function* replaceMatches(
  file: Buffer,
  pattern: Pattern,
  replacement: Buffer,
  abortSignal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const { prefix, suffix } = commonPrefixAndSuffix(pattern.bytes, replacement);
  const inserted = replacement.subarray(prefix, replacement.length - suffix);
  const removedLength = pattern.bytes.length - prefix - suffix;
  const lineEnds = !pattern.isExact && inserted.includes(LF) ? new LineEndChooser(file) : undefined;

  /** Moves a file offset back by `count` pattern bytes. A `\r\n` in the file counts as one, unless `isExact`. */
  function stepBack(offset: number, count: number): number {
    if (pattern.isExact) return offset - count;
    let at = offset;
    for (let left = count; left > 0; left--) if (file[--at] === LF && file[at - 1] === CR) at--;
    return at;
  }

  const finder = new TextFinder(file, pattern, { allowsOverlap: false });
  const output = new ChunkWriter();
  let copied = 0;
  for await (const [from, to] of slicesOf(file.length, abortSignal)) {
    for (const matchEnd of finder.scan(from, to)) {
      const end = stepBack(matchEnd, suffix);
      const start = stepBack(end, removedLength);
      output.write(file, copied, start);
      if (lineEnds) lineEnds.write(inserted, start, end, output);
      else output.write(inserted, 0, inserted.length);
      copied = end;
      if (output.chunks.length === 0) continue;
      yield* output.chunks.splice(0);
      throwIfAborted(abortSignal);
    }
  }
  output.write(file, copied, file.length);
  output.flush();
  yield* output.chunks;
}

/** The lengths of the common prefix and the common suffix of two buffers. The two never overlap. */
function commonPrefixAndSuffix(before: Buffer, after: Buffer): { prefix: number; suffix: number } {
  const shorter = Math.min(before.length, after.length);
  let [prefix, suffix] = [0, 0];
  while (prefix < shorter && before[prefix] === after[prefix]) prefix++;
  while (prefix + suffix < shorter && before[before.length - 1 - suffix] === after[after.length - 1 - suffix]) suffix++;
  return { prefix, suffix };
}

/**
 * Chooses `\n` or `\r\n` for inserted lines. They copy the line endings of the replaced text in order, and any further
 * lines copy the ending of the line where the replacement starts.
 */
class LineEndChooser {
  readonly #file: Buffer;
  /** Caches the result of `#nearestNewline` up to the offset `#validUntil`, as many matches may be on one long line. */
  #nearest = -1;
  #validUntil = -1;

  constructor(file: Buffer) {
    this.#file = file;
  }

  /** Writes `text`, which replaces the file's bytes from `start` to `end`. Calls must come in the file's order. */
  write(text: Buffer, start: number, end: number, output: ChunkWriter): void {
    const file = this.#file;
    const nearest = this.#nearestNewline(start);
    let replaced = start;
    let lineStart = 0;
    for (let at = 0; at < text.length; at++) {
      if (text[at] !== LF) continue;
      while (replaced < end && file[replaced] !== LF) replaced++;
      const referenceNewline = replaced < end ? replaced++ : nearest;
      output.write(text, lineStart, at);
      output.write(CRLF, referenceNewline > 0 && file[referenceNewline - 1] === CR ? 0 : 1, CRLF.length);
      lineStart = at + 1;
    }
    output.write(text, lineStart, text.length);
  }

  /** The offset of the next `\n`. If there is none, the offset of the file's last `\n`, or else -1. */
  #nearestNewline(offset: number): number {
    if (offset > this.#validUntil) {
      const next = this.#file.indexOf(LF, offset);
      this.#nearest = next < 0 ? this.#file.lastIndexOf(LF) : next;
      this.#validUntil = next < 0 ? this.#file.length : next;
    }
    return this.#nearest;
  }
}
