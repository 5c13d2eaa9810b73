import type { CommandRequest, SignalSender } from "./backend.ts";

/** A background command to start. Its stdin is `/dev/null`. */
export interface BackgroundRequest extends Pick<CommandRequest, "command" | "cwd" | "env"> {
  /** Unique, and fit for a file's name. */
  id: string;
  /** How much of the end of each stream the spool must hold. It may hold more, within a bound. */
  keptBytes: number;
}

/** How far a background command has come. */
export interface BackgroundState {
  /** False once it has exited and its output is closed, or 2 s after its exit. All that it wrote is then spooled. */
  running: boolean;
  /** `undefined` while it runs, and if its status is lost. */
  exitCode: number | undefined;
}

/** The end of a stream, with no hole in it. */
export interface SpooledOutput {
  /** How many bytes of the stream come before `data`. */
  start: number;
  data: Uint8Array;
}

/** A command whose output a backend spools. `defineEnv` owns cursors, waits and the escalation to KILL. */
export interface BackgroundCommand {
  /** Called once. If it fails with `mayHaveRun`, the other methods are still used, and must find out. */
  start(abortSignal: AbortSignal): Promise<void>;
  state(abortSignal: AbortSignal | undefined): Promise<BackgroundState>;
  /** The state, and then what the spool holds after these numbers of bytes. */
  read(
    from: { stdout: number; stderr: number },
    abortSignal: AbortSignal | undefined,
  ): Promise<BackgroundState & { stdout: SpooledOutput; stderr: SpooledOutput }>;
  /** Reaches what a foreground command's `signal` does, also after the exit, and not the spool. */
  signal: SignalSender;
  /** Sends KILL without the event loop, as far as it can. `no_pgid` means that the outcome is not known. */
  killNow(): "killed" | "already_gone" | "no_pgid";
  /** Frees the spool, after the command's processes are gone. */
  discard(): Promise<void>;
  /** Plain JSON for `restoreBackground`, in a sandbox that can be suspended. */
  save?(): unknown;
}
