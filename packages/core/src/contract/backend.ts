import type { Duplex } from "node:stream";
import type { BackgroundCommand, BackgroundRequest } from "./background-backend.ts";
import type { CommonOptions, Logger } from "./common-options.ts";
import type { EnvHandle, PathStyle, Target } from "./execution-env.ts";
import type { FileInfo, SymlinkChain, WalkResult } from "./file-system.ts";
import type { Command, TerminalSize, Variables } from "./shell.ts";

/** The optional features of an adapter. */
export type Feature = "pty" | "ports" | "suspend" | "withoutSymlinks";

/** The argument of `defineEnv`. Members that later releases add will be optional. */
export interface EnvImplementation {
  kind: string;
  /** The user's options, already validated with `checkOptions`. They may include the adapter's own. */
  options?: CommonOptions | undefined;
  /** Becomes `ExecutionEnv.canonicalPathAuthoritative`. False by default. */
  canonicalPathAuthoritative?: boolean | undefined;
  /** Whether commands are kept apart from the client's machine, as `supports("isolation")` reports. */
  isolated?: boolean | undefined;
  /** The features that `supports` reports before the env has connected. Afterwards it checks the backend's members. */
  features?: readonly Feature[] | undefined;
  /** The highest handle `version` that the adapter can resume. 1 by default. */
  handleVersion?: number | undefined;
  /** Whether `resume` also accepts a handle from `connect`, to reach the same target again without a `suspend`. */
  reattaches?: boolean | undefined;
  /** Facts known without connecting, so that `env.cwd` and `env.cdPath` have values before the first call. */
  known?: { pathStyle?: PathStyle; cwd?: string | undefined; cdPath?: string | undefined } | undefined;
  /** Connects to the target. It is called again after a failure, but never once the env has connected. */
  open(context: OpenContext): Promise<Backend>;
}

/** The argument of `open`. */
export interface OpenContext {
  /** Aborts at the connect timeout, on `destroy` during the connect, and when every waiting caller has aborted. */
  abortSignal: AbortSignal;
  /** The user's `connectTimeoutMs` or its default, for a backend that reconnects. */
  connectTimeoutMs: number;
  /**
   * The user's `leaseMs` or its default. If the client is gone for longer, the env's processes and sandbox must end by
   * themselves.
   */
  leaseMs: number;
  /** Lets a clean-up tell a failed connect (false) from `destroy`. A failed resume must leave the sandbox as it was. */
  isConnected: () => boolean;
  /**
   * Awaits a slow step that has its own timeout, such as pulling an image. The default connect timeout is suspended
   * during the step and restarts after it. A `connectTimeoutMs` that the user has set keeps running.
   */
  takeTime: <T>(step: Promise<T>) => Promise<T>;
  /** Has every level, and never throws. */
  logger: Required<Logger>;
  /**
   * Registers a clean-up, such as "remove the workspace". Clean-ups run in reverse order, at `destroy` or when the
   * connect fails, after commands and writes have ended. Each runs even if an earlier one failed, and must not hang.
   */
  defer: (description: string, step: () => void | Promise<void>) => void;
}

/**
 * A connected target. Its methods get validated arguments and absolute paths, and fail by throwing an `EnvError` or an
 * error with a system `code` such as `ENOENT`. It reconnects by itself after `transport_lost`.
 */
export interface Backend {
  handle: EnvHandle;
  target: Target;
  /** The absolute folder in which commands start by default. */
  cwd: string;
  /** The target's own `$HOME`. A relative one is ignored. */
  home: string | undefined;
  /** The target's own `$CDPATH`. */
  cdPath: string | undefined;
  files: FileBackend;
  /** Without it, `withoutSymlinks()` is `not_supported`. */
  pinnedFiles?: PinnedFileBackend | undefined;
  commands: CommandBackend;
  ports?: PortBackend | undefined;
  /**
   * Stores `note` (the env's saved state, as JSON) in the sandbox, exempts the sandbox from its lease, and pauses it,
   * so that `handle` can resume it. Afterwards the clean-ups must free only the client's resources. If it fails, the
   * env stays usable.
   */
  suspend?: ((note: string) => Promise<void>) | undefined;
  /** After a resume, the text that `suspend` stored. */
  note?: string | undefined;
}

/** Either a way to connect to ports on the target's loopback, or advice on what the target lacks for that. */
export type PortBackend =
  | {
      /** Connects. The stream allows half-close, and errors or closes if no server takes the connection. */
      dial(port: number, abortSignal: AbortSignal): Promise<Duplex>;
      /**
       * Whether the target shares this machine's loopback, so that a port cannot be forwarded to its own number.
       * Detected if unset.
       */
      sharesLoopback?: boolean | undefined;
    }
  | { dial?: undefined; remedy: string };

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
 * The file calls of `withoutSymlinks()`, on a POSIX target. "Pinned" means that a call holds each parent folder open,
 * so that it cannot be swapped for a link. Paths have no `.`, `..`, empty component or trailing slash. A call that
 * would pass through a link throws `path_changed`, even if the link appears during the call. Between two file systems,
 * `rename` throws `cross_device`, and `defineEnv` then copies.
 */
export type PinnedFileBackend = Omit<FileBackend, "createTemp" | "canonicalPath" | "canonicalChain">;

/** A command to start. Its strings may hold U+DC80 to U+DCFF, which stand for bytes: see `encodeName`. */
export interface CommandRequest {
  command: Command;
  cwd: string;
  /** Variables that override the target's own. */
  env: Variables;
  /** Bytes to send through a pipe, `"pipe"` to keep a pipe open for `write`, or `undefined` for `/dev/null`. */
  stdin: Uint8Array | "pipe" | undefined;
  mergeStderr: boolean;
  /** True for `execStream`. Its caller may await other calls before reading, so queueing it could deadlock. */
  streaming: boolean;
  /** Cancels the command if it has not started yet. */
  abortSignal: AbortSignal;
}

/** A command to start with a terminal as its stdin, stdout and stderr. */
export interface TerminalRequest extends CommandRequest {
  size: TerminalSize;
}

/** Receives a command's output and exit. The backend calls it from the start until `finished` settles. */
export interface CommandListener {
  /** The listener keeps `data`, so the backend must not reuse its memory. */
  output(stream: "stdout" | "stderr", data: Uint8Array): void;
  /** The command's main process has exited. A later `detach` must still deliver all that this process wrote. */
  exited(): void;
}

/** Sends a signal, such as `TERM`, and resolves to whether any process received it. `0` only tests for processes. */
export type SignalSender = (signal: string) => Promise<boolean>;

/** A command that a backend has started. `defineEnv` handles its timeouts, the escalation to KILL and buffering. */
export interface StartedCommand {
  /** Settles when the command has exited and its output is closed or detached. */
  finished: Promise<{ exitCode: number; outputOpen: boolean }>;
  /** Signals the command's process group and descendants, and on Linux orphans that left both. Zombies do not count. */
  signal: SignalSender;
  /** Stops or resumes the flow of output. */
  setPaused(paused: boolean): void;
  /** Stops waiting for child processes that still have stdout or stderr open. Their later writes must not fail. */
  detach(): void;
  /** Stops waiting for a command that could not be killed, and frees its resources in the client. */
  abandon(): void;
  /** Writes to stdin. Calls never overlap. Input that the command no longer reads is discarded. */
  write(data: Uint8Array): Promise<void>;
  closeStdin(): Promise<void>;
  /** Only for a command in a terminal. Calls never overlap. */
  resize?(size: TerminalSize): Promise<void>;
}

/** Starts and signals commands. */
export interface CommandBackend {
  /** Resolves once the command has been sent to the target. Its timeout counts from then. */
  start(request: CommandRequest, listener: CommandListener): Promise<StartedCommand>;
  /** Like `start`, in a terminal: see `runInTerminal`. Without it, terminals are `not_supported`. */
  startTerminal?: ((request: TerminalRequest, listener: CommandListener) => Promise<StartedCommand>) | undefined;
  /** Signals every remaining process of this env's commands, including background commands and their spool writers. */
  signalAll: SignalSender;
  /** Creates a background command without starting it. Without this method, background commands are `not_supported`. */
  prepareBackground?(request: BackgroundRequest): BackgroundCommand;
  /** Takes over a background command of a resumed sandbox. It throws unless `saved` came from `BackgroundCommand.save`. */
  restoreBackground?(id: string, saved: unknown): BackgroundCommand;
}
