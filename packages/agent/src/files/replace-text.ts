// All of this works on bytes, so that what is not UTF-8 passes through unchanged.
import { throwIfAborted } from "@execenv/core/adapter";
import { ChunkWriter } from "./chunk-writer.ts";
import { Finder, type Pattern } from "./find-text.ts";
import { CR, LF } from "./line-ends.ts";
import { slicesOf } from "./slices.ts";

const CRLF = Buffer.from("\r\n");

/**
 * The file's new content, in chunks, with `replacement` in place of each match. Only the bytes that differ between the
 * pattern and the replacement are touched. Unless the pattern is exact, new lines end as those around them do.
 */
export async function* replaceMatches(
  file: Buffer,
  pattern: Pattern,
  replacement: Buffer,
  abortSignal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const { head, tail } = commonEnds(pattern.bytes, replacement);
  const inserted = replacement.subarray(head, replacement.length - tail);
  const removedLength = pattern.bytes.length - head - tail;
  const lineEnds = !pattern.isExact && inserted.includes(LF) ? new LineEndChooser(file) : undefined;

  /** Goes back by `count` bytes of the pattern, for which a `\r\n` of the file may be one. */
  function stepBack(offset: number, count: number): number {
    if (pattern.isExact) return offset - count;
    let at = offset;
    for (let left = count; left > 0; left--) if (file[--at] === LF && file[at - 1] === CR) at--;
    return at;
  }

  const finder = new Finder(file, pattern, { allowsOverlap: false });
  const output = new ChunkWriter();
  let copied = 0;
  for await (const [from, to] of slicesOf(file.length, abortSignal)) {
    for (const matchEnd of finder.scan(from, to)) {
      const end = stepBack(matchEnd, tail);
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

/** How many bytes the two share at their start, and how many more at their end. */
function commonEnds(before: Buffer, after: Buffer): { head: number; tail: number } {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before[before.length - 1 - tail] === after[after.length - 1 - tail]) tail++;
  return { head, tail };
}

/** Gives new lines the line ends of the text that they replace, and after those, that of the line they start in. */
class LineEndChooser {
  readonly #file: Buffer;
  /** The last answer of `#nearestNewline`, and up to where it holds. Many matches may share one long line. */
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
      const model = replaced < end ? replaced++ : nearest;
      output.write(text, lineStart, at);
      output.write(CRLF, model > 0 && file[model - 1] === CR ? 0 : 1, CRLF.length);
      lineStart = at + 1;
    }
    output.write(text, lineStart, text.length);
  }

  /** The next `\n`, or else the file's last, or else -1. */
  #nearestNewline(offset: number): number {
    if (offset > this.#validUntil) {
      const next = this.#file.indexOf(LF, offset);
      this.#nearest = next < 0 ? this.#file.lastIndexOf(LF) : next;
      this.#validUntil = next < 0 ? this.#file.length : next;
    }
    return this.#nearest;
  }
}
