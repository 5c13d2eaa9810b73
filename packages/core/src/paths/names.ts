import { isUtf8 } from "node:buffer";

// With the `u` flag, this matches only lone surrogates, and not halves of a valid pair.
const ESCAPED_BYTES = /([\udc80-\udcff]+)/u;
const ESCAPE_BASE = 0xdc00;

/** The bytes of a name, an argument or a variable: UTF-8, but U+DC80 to U+DCFF stand for the bytes 0x80 to 0xFF. */
export function encodeName(name: string): Buffer {
  if (!hasRawBytes(name)) return Buffer.from(name);
  // Latin-1 keeps the low byte of each code unit.
  return Buffer.concat(
    name.split(ESCAPED_BYTES).map((part, index) => Buffer.from(part, index % 2 ? "latin1" : "utf8")),
  );
}

/** The inverse of {@link encodeName}: every sequence of bytes round-trips. */
export function decodeName(bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (isUtf8(buffer)) return buffer.toString();
  let name = "";
  for (let start = 0; start < buffer.length; ) {
    const lead = buffer.readUInt8(start);
    const character = buffer.subarray(start, start + sequenceLength(lead));
    const valid = isUtf8(character);
    name += valid ? character.toString() : String.fromCharCode(ESCAPE_BASE + lead);
    start += valid ? character.length : 1;
  }
  return name;
}

/** Whether a name holds bytes that are not UTF-8, so that it must be passed to Node's APIs as a `Buffer`. */
export function hasRawBytes(name: string): boolean {
  return ESCAPED_BYTES.test(name);
}

/** How many bytes a UTF-8 sequence that starts with `lead` has. */
export function sequenceLength(lead: number): number {
  if (lead >= 0xf0) return 4;
  if (lead >= 0xe0) return 3;
  return lead >= 0xc0 ? 2 : 1;
}

/** Sorts by the bytes of each path, which is not the order of JavaScript's strings beyond ASCII. */
export function sortByPath<T extends { path: string }>(entries: T[]): T[] {
  const keyOf = (path: string): string => (/[^\0-\x7f]/.test(path) ? encodeName(path).toString("latin1") : path);
  return entries
    .map((entry) => ({ entry, key: keyOf(entry.path) }))
    .sort((left, right) => (left.key < right.key ? -1 : 1))
    .map(({ entry }) => entry);
}
