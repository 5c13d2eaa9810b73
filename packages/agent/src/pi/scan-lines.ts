import { countNewlines, LF, skipLines } from "../files/line-ends.ts";

/** pi's `LineScan`. Positions are byte offsets in the file. Sizes are the UTF-8 lengths of the decoded text. */
export interface PiLineScan {
  newlines: number;
  start: number;
  end: number;
  firstLineEnd: number;
  lastLineStart: number;
  selectedBytes: number;
  firstLineBytes: number;
}

/** Locates the lines in [`startLine`, `endLine`), counted from 0. A range past the end of the file is empty. */
export async function scanLines(
  chunks: AsyncIterable<Uint8Array>,
  startLine: number,
  endLine: number,
): Promise<PiLineScan> {
  // A byte order mark is stripped only at the start of the file.
  const decoder = new TextDecoder("utf-8", { ignoreBOM: startLine > 0 });
  let found: Omit<PiLineScan, "newlines"> | undefined;
  let line = 0;
  let lineStart = 0;
  let decodedBytes = 0;
  let size = 0;

  const isSelected = (): boolean => line >= startLine && line < endLine;
  function endSelectedLine(end: number, selectedBytes: number): void {
    // The fields about the first line are set once. The others follow the last line.
    found ??= { ...emptyAt(lineStart), firstLineEnd: end, firstLineBytes: selectedBytes };
    found.end = end;
    found.lastLineStart = lineStart;
    found.selectedBytes = selectedBytes;
  }

  /** Advances over many lines at once, stopping at the selection's first and last line. Returns the bytes consumed. */
  function skipMiddleLines(bytes: Uint8Array, offset: number): number {
    if (line === startLine) return 0;
    const boundary = line < startLine ? startLine : line < endLine ? endLine - 1 : Infinity;
    const newlines = countNewlines(bytes);
    const count = Math.min(newlines, boundary - line);
    if (count === 0) return 0;
    const length = count === newlines ? bytes.lastIndexOf(LF) + 1 : skipLines(bytes, count);
    if (isSelected()) decodedBytes += Buffer.byteLength(decoder.decode(bytes.subarray(0, length), { stream: true }));
    line += count;
    lineStart = offset + length;
    return length;
  }

  for await (const chunk of chunks) {
    for (let from = 0; from < chunk.length; ) {
      from += skipMiddleLines(chunk.subarray(from), size + from);
      const newline = chunk.indexOf(LF, from);
      const to = newline === -1 ? chunk.length : newline + 1;
      if (isSelected()) decodedBytes += Buffer.byteLength(decoder.decode(chunk.subarray(from, to), { stream: true }));
      if (newline !== -1) {
        if (isSelected()) endSelectedLine(size + newline, decodedBytes - 1);
        line++;
        lineStart = size + to;
      }
      from = to;
    }
    size += chunk.length;
  }
  if (isSelected()) endSelectedLine(size, decodedBytes + Buffer.byteLength(decoder.decode()));
  return { newlines: line, ...(found ?? emptyAt(size)) };
}

/** An empty selection at this offset. */
function emptyAt(start: number): Omit<PiLineScan, "newlines"> {
  return { start, end: start, firstLineEnd: start, lastLineStart: start, selectedBytes: 0, firstLineBytes: 0 };
}
