import type { Command, TerminalSize, Variables } from "./shell.ts";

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

/** A background command to start. Its stdin is `/dev/null`. */
export interface BackgroundRequest extends Pick<CommandRequest, "command" | "cwd" | "env"> {
  /** Unique, and safe to use as a file name. */
  id: string;
  /** How many of the last bytes of each stream the spool (the output files on the target) must keep. It may keep more. */
  keptBytes: number;
}

/** Whether a background command has ended, and how. */
export interface BackgroundState {
  /** False once it has exited and its output is closed, or 2 s after its exit. All its output is then in the spool. */
  running: boolean;
  /** `undefined` while the command runs, and if its exit status was lost. */
  exitCode: number | undefined;
}

/** The latest bytes of a stream, without gaps. */
export interface SpooledOutput {
  /** The offset of `data` in the stream. */
  start: number;
  data: Uint8Array;
}

/** A command whose output a backend stores on the target. `defineEnv` handles cursors, waiting and killing. */
export interface BackgroundCommand {
  /** Called once. If it fails with `mayHaveRun`, the other methods are still called, and must find out whether it ran. */
  start(abortSignal: AbortSignal): Promise<void>;
  state(abortSignal: AbortSignal | undefined): Promise<BackgroundState>;
  /** Reads the state first, and then the stored output from these offsets on. */
  read(
    from: { stdout: number; stderr: number },
    abortSignal: AbortSignal | undefined,
  ): Promise<BackgroundState & { stdout: SpooledOutput; stderr: SpooledOutput }>;
  /** Signals the same processes as `StartedCommand.signal`, even after the exit. It spares the spool's writers. */
  signal: SignalSender;
  /** Sends KILL without waiting, for exit handlers. `no_pgid` means "not confirmed", as on every remote target. */
  killNow(): "killed" | "already_gone" | "no_pgid";
  /** Removes the spool, after the command's processes are gone. */
  discard(): Promise<void>;
  /** Plain JSON for `restoreBackground`, in a sandbox that can be suspended. */
  save?(): unknown;
}
