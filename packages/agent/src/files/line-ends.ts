export const LF = 0x0a;
export const CR = 0x0d;

/** Counts `\n` bytes. It uses a plain loop, because calling `indexOf` per line is slow when lines are short. */
export function countNewlines(bytes: Uint8Array): number {
  let count = 0;
  for (let at = 0; at < bytes.length; at++) if (bytes[at] === LF) count++;
  return count;
}

/** The offset just after the `count`th `\n`, or the length if there are fewer. */
export function skipLines(bytes: Uint8Array, count: number): number {
  let at = 0;
  for (let left = count; left > 0 && at < bytes.length; at++) if (bytes[at] === LF) left--;
  return at;
}

/** Converts each `\r\n` to `\n` in place, and returns the part of `bytes` that holds the result. */
export function dropCarriageReturns(bytes: Buffer): Buffer {
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    if (bytes[at] !== CR || bytes[at + 1] !== LF) bytes[length++] = bytes[at] as number;
  }
  return bytes.subarray(0, length);
}
