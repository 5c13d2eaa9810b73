/** pi's `LineScan`. Positions count the file's bytes, and sizes those of its decoded text. */
export interface PiLineScan {
  newlines: number;
  start: number;
  end: number;
  firstLineEnd: number;
  lastLineStart: number;
  selectedBytes: number;
  firstLineBytes: number;
}

const NEWLINE = 0x0a;

/** Finds the lines from `startLine` to before `endLine`, counted from 0. Past the last line, they are empty at the end. */
export async function scanLines(
  chunks: AsyncIterable<Uint8Array>,
  startLine: number,
  endLine: number,
): Promise<PiLineScan> {
  // A byte order mark is text anywhere but at the file's start.
  const decoder = new TextDecoder("utf-8", { ignoreBOM: startLine > 0 });
  let found: Omit<PiLineScan, "newlines"> | undefined;
  let line = 0;
  let lineStart = 0;
  let decodedBytes = 0;
  let size = 0;

  const isSelected = (): boolean => line >= startLine && line < endLine;
  function close(end: number, selectedBytes: number): void {
    found ??= {
      start: lineStart,
      firstLineEnd: end,
      firstLineBytes: selectedBytes,
      end,
      lastLineStart: 0,
      selectedBytes,
    };
    found.end = end;
    found.lastLineStart = lineStart;
    found.selectedBytes = selectedBytes;
  }

  for await (const chunk of chunks) {
    for (let from = 0; from < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, from);
      const to = newline === -1 ? chunk.length : newline + 1;
      if (isSelected()) decodedBytes += Buffer.byteLength(decoder.decode(chunk.subarray(from, to), { stream: true }));
      if (newline !== -1) {
        if (isSelected()) close(size + newline, decodedBytes - 1);
        line++;
        lineStart = size + to;
      }
      from = to;
    }
    size += chunk.length;
  }
  if (isSelected()) close(size, decodedBytes + Buffer.byteLength(decoder.decode()));
  found ??= { start: size, end: size, firstLineEnd: size, lastLineStart: size, selectedBytes: 0, firstLineBytes: 0 };
  return { newlines: line, ...found };
}
