import { sequenceLength } from "../paths/names.ts";

const MAX_CONTINUATION_BYTES = 3;

function isContinuation(byte: number | undefined): boolean {
  return ((byte ?? 0) & 0xc0) === 0x80;
}

/** Drops an incomplete UTF-8 character from the end. */
export function withoutSplitEnd(bytes: Buffer): Buffer {
  let lead = bytes.length - 1;
  while (bytes.length - lead < MAX_CONTINUATION_BYTES && isContinuation(bytes[lead])) lead--;
  return lead + sequenceLength(bytes[lead] ?? 0) > bytes.length ? bytes.subarray(0, lead) : bytes;
}

/** Drops the continuation bytes of a UTF-8 character that began before these bytes. */
export function withoutSplitStart(bytes: Buffer): Buffer {
  let start = 0;
  while (start < MAX_CONTINUATION_BYTES && isContinuation(bytes[start])) start++;
  return bytes.subarray(start);
}
