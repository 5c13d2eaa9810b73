import type { FileInfo, SymlinkChain, WalkResult } from "./file-system.ts";

/** A part of a file. Without `length`, it reaches to the end. */
export interface ByteRange {
  start: number;
  length: number | undefined;
}

/** How to write a file. */
export interface WritePlan {
  /** Add to the file in place, with no staging. */
  append: boolean;
  exclusive: boolean;
  mode: number | undefined;
}

/** The limits of a walk. An absent limit is `Infinity`, and `maxDepth` is at least 1. */
export interface WalkLimits {
  maxDepth: number;
  maxEntries: number;
  skipDirs: readonly string[];
}

/** A regular file that a backend holds open. Reads come one at a time, and none after `close`. */
export interface OpenFile {
  /** Its `path` is the file's real path. */
  info: FileInfo;
  /** Reads up to `limit` bytes, and throws `too_large` if the range holds more. */
  read(range: ByteRange, limit: number, abortSignal: AbortSignal | undefined): Promise<Uint8Array>;
  close(): Promise<void>;
}

/**
 * The basic file calls, from which `defineEnv` derives the rest. `FileSystem` documents what each means. Entries may
 * come in any order. On an abort, `defineEnv` stops waiting for a call that only reads. It keeps waiting for a call
 * that changes something, which must either undo its work and throw, or finish.
 */
export interface FileBackend {
  /** Reads a whole file, and throws `too_large` above `limit` bytes. */
  read(path: string, limit: number, abortSignal: AbortSignal | undefined): Promise<Uint8Array>;
  /** Opens a file. The iterator's `return` frees it, even before the first `next` or during one. */
  readStream(path: string, range: ByteRange, abortSignal: AbortSignal | undefined): Promise<AsyncIterator<Uint8Array>>;
  /** Streamed content throws when the call is aborted. It may reuse a chunk's memory once the next chunk is requested. */
  write(
    path: string,
    content: Uint8Array | AsyncIterable<Uint8Array>,
    plan: WritePlan,
    abortSignal: AbortSignal | undefined,
  ): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  setMode(path: string, mode: number): Promise<void>;
  createSymlink(target: string, path: string): Promise<void>;
  createDir(path: string, recursive: boolean): Promise<void>;
  remove(path: string, recursive: boolean): Promise<void>;
  /** Creates `name` in the env's private temporary folder, and returns its path. */
  createTemp(name: string, kind: "file" | "directory"): Promise<string>;
  info(path: string, abortSignal: AbortSignal | undefined): Promise<FileInfo>;
  list(path: string, abortSignal: AbortSignal | undefined): Promise<FileInfo[]>;
  walk(root: string, limits: WalkLimits, abortSignal: AbortSignal | undefined): Promise<WalkResult>;
  readLink(path: string, abortSignal: AbortSignal | undefined): Promise<string>;
  canonicalPath(path: string, abortSignal: AbortSignal | undefined): Promise<string>;
  /** Derived from `readLink` if absent, at a round trip for each hop. */
  canonicalChain?(path: string, abortSignal: AbortSignal | undefined): Promise<SymlinkChain>;
  open(path: string, abortSignal: AbortSignal | undefined): Promise<OpenFile>;
}

/**
 * The file calls of `withoutSymlinks()`, on a POSIX target. "Pinned" means that a call opens the path's folder, checks
 * that no link led there, and then works only through that handle. Paths have no `.`, `..`, empty component or trailing
 * slash. A call that would pass through a link throws `path_changed`, even if the link appears during the call. Between
 * two file systems, `rename` throws `cross_device`, and `defineEnv` then copies.
 */
export type PinnedFileBackend = Omit<FileBackend, "createTemp" | "canonicalPath" | "canonicalChain">;
