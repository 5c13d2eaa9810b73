import type { CommandRequest, SignalSender } from "./backend.ts";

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

/**
 * A command whose output a backend stores on the target. `defineEnv` handles cursors, waiting and the escalation to
 * KILL.
 */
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
  /** Sends KILL synchronously, as far as that is possible. `no_pgid` means that the outcome is not known. */
  killNow(): "killed" | "already_gone" | "no_pgid";
  /** Removes the spool, after the command's processes are gone. */
  discard(): Promise<void>;
  /** Plain JSON for `restoreBackground`, in a sandbox that can be suspended. */
  save?(): unknown;
}
