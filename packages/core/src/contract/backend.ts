import type { Duplex } from "node:stream";
import type { BackgroundCommand, BackgroundRequest } from "./background-backend.ts";
import type { CommonOptions, Logger } from "./common-options.ts";
import type { EnvHandle, PathStyle, Target } from "./execution-env.ts";
import type { FileInfo, SymlinkChain, WalkResult } from "./file-system.ts";
import type { Command, TerminalSize, Variables } from "./shell.ts";

/** What an adapter may or may not offer. */
export type Feature = "pty" | "ports" | "suspend" | "withoutSymlinks";

/** What an adapter gives `defineEnv`. A member that is added later is optional. */
export interface EnvImplementation {
  kind: string;
  /** The user's options. The adapter has checked them with `checkOptions`; its own may be among them. */
  options?: CommonOptions | undefined;
  /** False by default. */
  canonicalPathAuthoritative?: boolean | undefined;
  /** Whether commands are kept apart from the client's machine, as `supports("isolation")` reports. */
  isolated?: boolean | undefined;
  /** What `supports` reports before the env has connected. After that, the backend has the last word. */
  features?: readonly Feature[] | undefined;
  /** The newest `version` of a handle that it can resume. 1 by default. */
  handleVersion?: number | undefined;
  /** Whether `resume` takes the handle of any env of this kind, to reach the same target again, with no `suspend`. */
  reattaches?: boolean | undefined;
  /** What is known without I/O, for `cwd` and `cdPath` to answer before the first call. */
  known?: { pathStyle?: PathStyle; cwd?: string | undefined; cdPath?: string | undefined } | undefined;
  /** Reaches the target. It is called again after it has failed, and never after the env has connected. */
  open(context: OpenContext): Promise<Backend>;
}

/** What `open` works with. */
export interface OpenContext {
  /** Aborts at the connect timeout, at `destroy` during the connect, and when no caller waits for it any more. */
  abortSignal: AbortSignal;
  /** The user's `connectTimeoutMs` or its default, for a backend that reconnects. */
  connectTimeoutMs: number;
  /** The user's `leaseMs` or its default. What the env has started must end by itself once its client is gone for longer. */
  leaseMs: number;
  /** False in the clean-ups of a connect that has failed, which must leave a resumed sandbox as it was. */
  isConnected: () => boolean;
  /**
   * Waits for a step that may rightly take long and has a limit of its own, such as pulling an image. The default
   * connect timeout starts again after it. One that the user has set runs on.
   */
  takeTime: <T>(step: Promise<T>) => Promise<T>;
  /** Never throws. */
  logger: Required<Logger>;
  /**
   * Registers a clean-up, such as "remove the workspace". Clean-ups run last first, at `destroy` or when the connect
   * fails, once commands and writes have ended. Each runs even if an earlier one failed, and must end by itself.
   */
  defer: (description: string, step: () => void | Promise<void>) => void;
}

/**
 * A target that has been reached. Its methods get checked arguments and absolute paths, and fail by throwing: an
 * `EnvError`, or an error with a system `code` such as `ENOENT`. It reconnects by itself after `transport_lost`.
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
   * Stores `note` in the sandbox and pauses that, exempt from the lease, so that `handle` resumes it. From then on, the
   * clean-ups must only free what is on this side. If it fails, the env carries on.
   */
  suspend?: ((note: string) => Promise<void>) | undefined;
  /** In a sandbox that was resumed, what `suspend` has stored. */
  note?: string | undefined;
}

/** A way to the target's loopback, or what would make one work. */
export type PortBackend =
  | {
      /** Connects. The stream allows half-close, and errors or closes if no server takes the connection. */
      dial(port: number, abortSignal: AbortSignal): Promise<Duplex>;
      /** The target's loopback is this machine's, so a port cannot be forwarded to the same number. Unset, it is tested. */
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

/** How far to walk. No limit is `Infinity`, and `maxDepth` is at least 1. */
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
 * The file calls from which `defineEnv` derives the rest; `FileSystem` says what each means. Entries may come in any
 * order. A call that only reads is left behind when its signal aborts. One that changes something is awaited, so that
 * it can undo its work and throw, or finish and succeed.
 */
export interface FileBackend {
  /** Reads a whole file, and throws `too_large` above `limit` bytes. */
  read(path: string, limit: number, abortSignal: AbortSignal | undefined): Promise<Uint8Array>;
  /** Opens a file. The iterator's `return` frees it, even before the first `next` or during one. */
  readStream(path: string, range: ByteRange, abortSignal: AbortSignal | undefined): Promise<AsyncIterator<Uint8Array>>;
  /** A source throws when the call is aborted. It may reuse a chunk's memory once the next is asked for. */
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
  /** Creates `name` in the env's private folder, and gives its path. */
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
 * The same calls for `withoutSymlinks()`, on a POSIX target. Paths come with no `.`, `..`, empty component or trailing
 * slash. A call that would pass through a link throws `path_changed`, whenever that link appears. Between two file
 * systems, `rename` throws `cross_device`, and `defineEnv` copies.
 */
export type PinnedFileBackend = Omit<FileBackend, "createTemp" | "canonicalPath" | "canonicalChain">;

/** A command to start. Its strings may hold U+DC80 to U+DCFF, which stand for bytes: see `encodeName`. */
export interface CommandRequest {
  command: Command;
  cwd: string;
  /** What to lay over the target's own variables. */
  env: Variables;
  /** Bytes to send through a pipe, a pipe for `write`, or nothing for `/dev/null`. */
  stdin: Uint8Array | "pipe" | undefined;
  mergeStderr: boolean;
  /** The caller may wait on other calls before it reads, so this command must not queue behind others. */
  streaming: boolean;
  /** Withdraws a command that has not started yet. */
  abortSignal: AbortSignal;
}

/** A command to start in a terminal, which is all three of its streams. */
export interface TerminalRequest extends CommandRequest {
  size: TerminalSize;
}

/** Hears a command. The backend calls it from the start until `finished` settles. */
export interface CommandListener {
  /** The listener keeps `data`, so the backend must not reuse its memory. */
  output(stream: "stdout" | "stderr", data: Uint8Array): void;
  /** The command's own process has ended. From now on, `detach` must not lose what that process wrote. */
  exited(): void;
}

/** Sends a signal, such as `TERM`, and says whether any process was there to get it. `0` only asks. */
export type SignalSender = (signal: string) => Promise<boolean>;

/** A command that a backend has started. `defineEnv` owns its timeouts, its escalation to KILL and its buffers. */
export interface StartedCommand {
  /** Settles when the command has exited and its output is closed or detached. */
  finished: Promise<{ exitCode: number; outputOpen: boolean }>;
  /** Reaches the command's group and descendants, and on Linux the orphans that left both. Zombies do not count. */
  signal: SignalSender;
  /** Stops or resumes the flow of output. */
  setPaused(paused: boolean): void;
  /** Stops waiting for children that hold the output. They must be able to go on writing. */
  detach(): void;
  /** Gives up on a command that does not end, and frees what it holds on this side. */
  abandon(): void;
  /** Called one at a time. Input that the command no longer reads is discarded. */
  write(data: Uint8Array): Promise<void>;
  closeStdin(): Promise<void>;
  /** Only for a command in a terminal. Called one at a time. */
  resize?(size: TerminalSize): Promise<void>;
}

/** Starts and signals commands. */
export interface CommandBackend {
  /** Resolves once the command is on its way. Its timeout counts from then. */
  start(request: CommandRequest, listener: CommandListener): Promise<StartedCommand>;
  /** The same in a terminal: see `runInTerminal`. Without it, terminals are `not_supported`. */
  startTerminal?: ((request: TerminalRequest, listener: CommandListener) => Promise<StartedCommand>) | undefined;
  /** Reaches every process that any of this env's commands has left, those in the background and their spools too. */
  signalAll: SignalSender;
  /** Does no I/O. Without it, background commands are `not_supported`. */
  prepareBackground?(request: BackgroundRequest): BackgroundCommand;
  /** Takes over what another env has left in a suspended sandbox. It throws unless `saved` is what `save` gave. */
  restoreBackground?(id: string, saved: unknown): BackgroundCommand;
}
