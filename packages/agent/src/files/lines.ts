import { countNewlines, LF } from "./line-ends.ts";

/** A line without its end. `cut` counts the characters that were left out of it. */
interface Line {
  text: string;
  cut: number;
}

/** What one chunk has brought: first so many lines that were only counted, and then these. */
interface Batch {
  skipped: number;
  lines: Line[];
}

/**
 * The lines of a stream, a chunk's worth at a time, in memory that no line's length can stretch. Most of the first
 * `unwanted` lines are only counted, which is far faster than decoding them.
 */
export async function* linesOf(
  chunks: AsyncIterable<Uint8Array>,
  maxLength: number,
  unwanted: number,
): AsyncGenerator<Batch> {
  const decoder = new TextDecoder();
  let line: Line = { text: "", cut: 0 };
  const add = (text: string): void => {
    const room = maxLength - line.text.length;
    line.text += text.slice(0, room);
    line.cut += Math.max(text.length - room, 0);
  };
  let linesToSkip = unwanted;
  for await (const chunk of chunks) {
    const skipped = linesToSkip > 0 ? countNewlines(chunk) : 0;
    linesToSkip -= skipped;
    if (linesToSkip > 0 && skipped > 0) {
      // The rest of the chunk starts a line that is unwanted too, but counts if it is the file's last.
      decoder.decode();
      line = { text: "", cut: 0 };
      add(decoder.decode(chunk.subarray(chunk.lastIndexOf(LF) + 1), { stream: true }));
      yield { skipped, lines: [] };
      continue;
    }
    const [first = "", ...others] = decoder.decode(chunk, { stream: true }).split("\n");
    add(first);
    const lines = others.map((text) => {
      const ended = { text: line.text.replace(/\r$/, ""), cut: line.cut };
      line = { text: "", cut: 0 };
      add(text);
      return ended;
    });
    yield { skipped: 0, lines };
  }
  add(decoder.decode());
  if (line.text !== "") yield { skipped: 0, lines: [line] };
}
