/** What all entries have. `path` is relative to the tree's root, with `/` between names. There is no owner. */
export interface EntryFacts {
  path: string;
  mode: number;
  mtimeMs: number;
}

export interface FolderEntry extends EntryFacts {
  kind: "directory";
}

export interface LinkEntry extends EntryFacts {
  kind: "symlink";
  target: string;
}

export interface FileEntry extends EntryFacts {
  kind: "file";
  size: number;
  /** Exactly `size` bytes. A stream, which only a large file has, is valid until the next entry is asked for. */
  content: Uint8Array | AsyncIterable<Uint8Array>;
}

/** All that is ever written to an archive or a destination. */
export type ArchiveEntry = FolderEntry | LinkEntry | FileEntry;

/** What an archive may also hold: a hard link, FIFO, device or anything else that is never recreated. */
export interface OtherEntry extends EntryFacts {
  kind: "other";
}

/** A file up to this size is held whole, so that its write can overlap with others and is never left half done. */
export const SMALL_FILE_BYTES: number = 256 * 1024;

/** The latest time that a tar header holds, in the year 2242. */
const MAX_SECONDS = 8 ** 11 - 1;

/** Permissions and the sticky bit, without the set-id bits. */
export function keptMode(mode: number): number {
  return mode & 0o1777;
}

/** A time as every tar keeps it. */
export function keptSeconds(mtimeMs: number): number {
  return Math.min(Math.max(Math.floor(mtimeMs / 1000) || 0, 0), MAX_SECONDS);
}
