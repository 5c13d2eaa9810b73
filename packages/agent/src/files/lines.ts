/** A line without its end. `cut` counts the characters that were left out of it. */
interface Line {
  text: string;
  cut: number;
}

/** The lines of a stream, a chunk's worth at a time, in memory that no line's length can stretch. */
export async function* linesOf(chunks: AsyncIterable<Uint8Array>, maxLength: number): AsyncGenerator<Line[]> {
  const decoder = new TextDecoder();
  let line: Line = { text: "", cut: 0 };
  const add = (text: string): void => {
    const room = maxLength - line.text.length;
    line.text += text.slice(0, room);
    line.cut += Math.max(text.length - room, 0);
  };
  for await (const chunk of chunks) {
    const [first = "", ...others] = decoder.decode(chunk, { stream: true }).split("\n");
    add(first);
    yield others.map((text) => {
      const ended = { text: line.text.replace(/\r$/, ""), cut: line.cut };
      line = { text: "", cut: 0 };
      add(text);
      return ended;
    });
  }
  add(decoder.decode());
  if (line.text !== "") yield [line];
}
