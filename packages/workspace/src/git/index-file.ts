import { FileError } from "@execenv/core";
import type { Budget } from "../budget.ts";

// Parses git's index file, as specified in gitformat-index(5). Only the paths are read.

const HEADER_BYTES = 12;
/** The size of an entry's stat data: ctime, mtime, device, inode, mode, owner, group and size. */
const STAT_BYTES = 40;
const EXTENDED_FLAG = 0x4000;
/**
 * Limits the total length of the paths to this multiple of the file's size. Version 4 compresses path prefixes, so a
 * small file could otherwise expand without bound.
 */
const MAX_EXPANSION_RATIO = 16;

interface IndexFile {
  /** Sorted Latin-1 strings (one character per byte). In a split index, an entry that replaces a shared one is "". */
  paths: string[];
  /** For a split index: the ID of the `sharedindex.ID` file, and an EWAH bitmap of the entries deleted from it. */
  shared?: { id: string; deleted: Buffer };
}

/** Throws `invalid` if the bytes are not an index of version 2, 3 or 4. */
export async function parseIndex(bytes: Buffer, hashBytes: number, budget: Budget): Promise<IndexFile> {
  const end = bytes.length - hashBytes;
  if (end < HEADER_BYTES || bytes.toString("latin1", 0, 4) !== "DIRC") throw invalidIndex();
  const [version, count] = [bytes.readUInt32BE(4), bytes.readUInt32BE(8)];
  if (version < 2 || version > 4) throw invalidIndex();

  const text = bytes.toString("latin1");
  const paths: string[] = [];
  let textLeft = MAX_EXPANSION_RATIO * bytes.length;
  let at = HEADER_BYTES;
  while (paths.length < count) {
    if (paths.length % 4096 === 0 && budget.shouldYield) await budget.yieldToEventLoop();
    const start = at;
    at += STAT_BYTES + hashBytes + 2;
    if (at >= end) throw invalidIndex();
    if (bytes.readUInt16BE(at - 2) & EXTENDED_FLAG) at += 2;
    let kept = "";
    if (version === 4) {
      let dropped = -1;
      do dropped = (dropped + 1) * 128 + ((bytes[at] ?? 0) & 0x7f);
      while ((bytes[at++] ?? 0) & 0x80);
      const previous = paths.at(-1) ?? "";
      kept = previous.slice(0, Math.max(previous.length - dropped, 0));
    }
    const nul = text.indexOf("\0", at);
    textLeft -= kept.length + nul - at;
    if (nul < 0 || nul >= end || textLeft < 0) throw invalidIndex();
    paths.push(kept + text.slice(at, nul));
    // Before version 4, one to eight NULs fill an entry up to a multiple of eight bytes.
    at = version === 4 ? nul + 1 : start + (Math.floor((nul - start) / 8) + 1) * 8;
  }

  while (at + 8 <= end) {
    const [signature, data] = [text.slice(at, at + 4), at + 8];
    at = data + bytes.readUInt32BE(at + 4);
    if (at > end) throw invalidIndex();
    const id = signature === "link" ? bytes.toString("hex", data, data + hashBytes) : "";
    if (/[^0]/.test(id)) return { paths, shared: { id, deleted: bytes.subarray(data + hashBytes, at) } };
  }
  return { paths };
}

/**
 * Removes the paths whose bits are set in an EWAH bitmap. Each marker word in it gives a run of all-0 or all-1 words,
 * and the number of literal words that follow.
 */
export function withoutDeleted(paths: readonly string[], bitmap: Buffer): string[] {
  const isDeleted = new Uint8Array(paths.length);
  const end = bitmap.length < 8 ? 0 : 8 + 8 * bitmap.readUInt32BE(4);
  if (end > bitmap.length) throw invalidIndex();
  let position = 0;
  for (let at = 8; at < end && position < paths.length; ) {
    const marker = bitmap.readBigUInt64BE(at);
    const runEnd = position + 64 * Number((marker >> 1n) & 0xffffffffn);
    isDeleted.fill(Number(marker & 1n), position, runEnd);
    position = runEnd;
    at += 8;
    for (let plain = Number(marker >> 33n); plain > 0 && at < end; plain--, at += 8) {
      for (let bit = 0; bit < 64; bit++)
        isDeleted[position++] = (bitmap.readUInt8(at + 7 - (bit >> 3)) >> (bit & 7)) & 1;
    }
  }
  return paths.filter((_, index) => !isDeleted[index]);
}

function invalidIndex(): FileError {
  return new FileError("invalid", "The file is not a git index of version 2, 3 or 4.");
}
