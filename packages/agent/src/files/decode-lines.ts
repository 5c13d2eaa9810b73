import { countNewlines, LF } from "./line-ends.ts";

/** A line without its line ending. `cut` is the number of characters that were truncated from it. */
interface Line {
  text: string;
  cut: number;
}

/** The lines of one chunk: `skipped` lines that were counted but not decoded, followed by `lines`. */
interface Batch {
  skipped: number;
  lines: Line[];
}

/**
 * Decodes a stream into lines of at most `maxLength` characters, one batch per chunk. Most of the first `skipCount`
 * lines are only counted, which is much faster than decoding them.
 */
export async function* decodeLines(
  chunks: AsyncIterable<Uint8Array>,
  maxLength: number,
  skipCount: number,
): AsyncGenerator<Batch> {
  const decoder = new TextDecoder();
  let line: Line = { text: "", cut: 0 };
  const add = (text: string): void => {
    const room = maxLength - line.text.length;
    line.text += text.slice(0, room);
    line.cut += Math.max(text.length - room, 0);
  };
  let linesToSkip = skipCount;
  for await (const chunk of chunks) {
    const skipped = linesToSkip > 0 ? countNewlines(chunk) : 0;
    linesToSkip -= skipped;
    if (linesToSkip > 0 && skipped > 0) {
      // Keep the chunk's unfinished line. It is skipped too, but must be counted if the file ends without a newline.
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
