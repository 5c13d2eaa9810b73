import type { Abortable, FileResult } from "./results.ts";

/** One entry of a file system. A link is described, not followed. */
export interface FileInfo {
  /** The last component of `path`. */
  name: string;
  /** Absolute, and written as in the call: links and `..` are not resolved. */
  path: string;
  kind: "file" | "directory" | "symlink" | "other";
  size: number;
  /** Whole milliseconds. On some targets, whole seconds. */
  mtimeMs: number;
  /** The permission bits, with setuid, setgid and sticky. */
  mode: number;
}

/** Where a path leads, link by link. Use hops only to deny access, and always deny on `limit` and `unreadable`. */
export interface SymlinkChain {
  /** Each link's target. A relative target is joined to its link's folder, and `..` is not resolved. */
  hops: string[];
  /**
   * - `complete`: the last path is no link, or is missing.
   * - `cycle`: the next hop was a path seen before, the start included.
   * - `limit`: there is a 65th hop.
   * - `unreadable`: the last path cannot be examined, for any reason but its absence.
   * - `unc`: the last path is on a Windows share, which is never probed.
   */
  end: "complete" | "cycle" | "limit" | "unreadable" | "unc" | (string & {});
}

/** A part of a file, in bytes. A range past the end of the file is empty, and is not an error. */
export interface ReadOptions extends Abortable {
  start?: number | undefined;
  length?: number | undefined;
}

/** Options of {@link FileSystem.writeStream}. */
export interface WriteStreamOptions extends Abortable {
  /** The file's exact mode, whatever the umask and whether or not the file existed. */
  mode?: number | undefined;
  /** Fail with `already_exists` if anything is at the path, even a dangling link. Of two such writers, one wins. */
  exclusive?: boolean | undefined;
}

/** Options of {@link FileSystem.walk}. */
export interface WalkOptions extends Abortable {
  /** How many levels to descend. 1 lists only the entries directly in the root. */
  maxDepth?: number | undefined;
  /** Stop after this many entries. It is not defined which are returned, but each comes with its parent folders. */
  maxEntries?: number | undefined;
  /** Exact names of folders that are listed but not entered, at any depth. */
  skipDirs?: readonly string[] | undefined;
}

/** What {@link FileSystem.walk} found. */
export interface WalkResult {
  /** The entries below the root, sorted by the bytes of `path`. */
  entries: FileInfo[];
  /** False if `maxEntries` left something out, or a folder could not be read. `maxDepth` and `skipDirs` do not count. */
  complete: boolean;
}

/** Options of {@link FileSystem.createDir}. */
export interface CreateDirOptions extends Abortable {
  /** Create missing parents, and accept a folder that exists. True by default. */
  recursive?: boolean | undefined;
}

/** Options of {@link FileSystem.remove}. */
export interface RemoveOptions extends Abortable {
  /** Remove a folder's content too. False by default. */
  recursive?: boolean | undefined;
  /** Succeed if the path does not exist. False by default. */
  force?: boolean | undefined;
}

/** Options of {@link FileSystem.createTempFile}. Neither part may hold a separator. */
export interface TempFileOptions extends Abortable {
  prefix?: string | undefined;
  suffix?: string | undefined;
}

/** An open regular file. Renaming or replacing its path does not affect it. `destroy` closes it if you do not. */
export interface BoundFileObject extends AsyncDisposable {
  /** The real path that the file had when it was opened. */
  readonly canonicalPath: string;
  /** Describes the file as it was when it was opened. Its `path` is `canonicalPath`. */
  readonly info: FileInfo;
  /** Reads the file or a part of it, up to 256 MiB. There is no position to keep. After `close` it is `invalid`. */
  read(options?: ReadOptions): FileResult<Uint8Array>;
  /** Idempotent, and never throws. */
  close(): Promise<void>;
}

/**
 * File calls. They act as the same user and on the same file system as commands.
 *
 * Paths follow the target's rules. A relative one starts at `cwd`, and `~` and `~/…` mean `homeDir`. Nothing is
 * trimmed, normalised or globbed: the target's kernel resolves links and `..`. A byte of a name that is not UTF-8
 * appears as U+DC80 to U+DCFF, and round-trips. An empty path or a NUL is `invalid`.
 *
 * A target that cannot be reached gives a connection error, never one about the path such as `not_found`.
 */
export interface FileSystem {
  /** Makes a path absolute with `cwd` and `~`, and resolves nothing else. Without a home, `~` is `invalid`. */
  absolutePath(path: string, abortSignal?: AbortSignal): FileResult<string>;

  /** The whole file as UTF-8, with U+FFFD for invalid bytes. A byte order mark and line ends are kept. */
  readTextFile(path: string, abortSignal?: AbortSignal): FileResult<string>;

  /** The whole file; over 256 MiB it is `too_large`. A FIFO, socket or device is `not_regular_file` at once. */
  readBinaryFile(path: string, abortSignal?: AbortSignal): FileResult<Uint8Array>;

  /**
   * A file of any size, in constant memory. A file that cannot be opened fails the call; a later failure errors the stream
   * with a `FileError`. Read the stream to its end or cancel it.
   */
  readStream(path: string, options?: ReadOptions): FileResult<ReadableStream<Uint8Array>>;

  /**
   * Replaces a file's content. It creates missing parents, follows links, and keeps the file's mode and owner, and
   * where the target has the tools, its ACL and extended attributes.
   *
   * The content goes to a temporary file that is then renamed, so a write that fails or is aborted leaves the old
   * content whole and no stray file, though parents that it created may remain. Where a rename would change the owner,
   * split hard links or be refused, the content is copied over the file instead.
   */
  writeFile(path: string, content: string | Uint8Array, abortSignal?: AbortSignal): FileResult<void>;

  /** {@link FileSystem.writeFile} from a source of any size, in constant memory. A source that throws fails the write. */
  writeStream(path: string, source: AsyncIterable<Uint8Array>, options?: WriteStreamOptions): FileResult<void>;

  /** Adds to a file, creating it and its parents if need be. It is not atomic. */
  appendFile(path: string, content: string | Uint8Array, abortSignal?: AbortSignal): FileResult<void>;

  /**
   * The kernel's rename: it replaces a file or an empty folder, never moves into a folder, creates no parents, and
   * follows no final link on either side. Between two file systems it copies and removes.
   */
  renameFile(from: string, to: string, abortSignal?: AbortSignal): FileResult<void>;

  /** Sets the permission bits exactly, with setuid, setgid and sticky. It follows a link. */
  setMode(path: string, mode: number, abortSignal?: AbortSignal): FileResult<void>;

  /** Stores `target` as written, with no `~` or `cwd` applied. It replaces nothing and creates no parents. */
  createSymlink(target: string, path: string, abortSignal?: AbortSignal): FileResult<void>;

  /** Describes a path without following a final link. */
  fileInfo(path: string, abortSignal?: AbortSignal): FileResult<FileInfo>;

  /** A folder's entries, sorted by bytes. `path` itself may be a link to the folder. */
  listDir(path: string, abortSignal?: AbortSignal): FileResult<FileInfo[]>;

  /** Everything below a folder. No link is followed: a `root` that is one is `not_directory`, unless it ends in `/`. */
  walk(root: string, options?: WalkOptions): FileResult<WalkResult>;

  /** True for a dangling link. False only where `fileInfo` says `not_found` or `not_directory`; the rest are errors. */
  exists(path: string, abortSignal?: AbortSignal): FileResult<boolean>;

  /** A link's raw target, which may dangle. On anything but a link it is `invalid`. */
  readLink(path: string, abortSignal?: AbortSignal): FileResult<string>;

  /** `realpath` where commands run. A missing path or a dangling link is `not_found`. */
  canonicalPath(path: string, abortSignal?: AbortSignal): FileResult<string>;

  /** If the path's last component is a link, follows it and each further link, in one round trip. */
  canonicalChain(path: string, abortSignal?: AbortSignal): FileResult<SymlinkChain>;

  /** Opens a regular file, then reports its real path. If the path is swapped meanwhile, that may be `path_changed`. */
  openBound(path: string, abortSignal?: AbortSignal): FileResult<BoundFileObject>;

  /** Creates a folder. Anything else at the path, a dangling link included, is `already_exists`. */
  createDir(path: string, options?: CreateDirOptions): FileResult<void>;

  /**
   * Removes a file, a link itself or an empty folder. A link with a trailing slash is `not_directory`. The root, and a
   * path that ends in `.` or `..`, are `invalid`.
   */
  remove(path: string, options?: RemoveOptions): FileResult<void>;

  /** Creates a folder of mode 700 outside the workspace. `destroy` removes it. */
  createTempDir(prefix?: string, abortSignal?: AbortSignal): FileResult<string>;

  /** Creates an empty file of mode 600 outside the workspace. `destroy` removes it. */
  createTempFile(options?: TempFileOptions): FileResult<string>;
}
