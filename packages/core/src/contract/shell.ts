import type { ExecutionError } from "../errors.ts";
import type { Output } from "./output.ts";
import type { Abortable, ExecResult } from "./results.ts";

/**
 * Shell text, or an argv that nothing expands. Text of up to 4 MiB runs exactly as written in a fresh `bash`, or `sh`
 * where there is none. An argument may have 128 KiB.
 */
export type Command = string | readonly string[];

/** Variables by name; `null` unsets one. A name that a shell cannot export, or a variable over 128 KiB, is `invalid`. */
export type Variables = Readonly<Record<string, string | null>>;

/** The size of a terminal, in characters. */
export interface TerminalSize {
  cols: number;
  rows: number;
}

/** The options that `exec` and `execStream` share. */
export interface CommandOptions extends Abortable {
  /** Relative to the env's `cwd`. If it cannot be entered, the command does not run: `spawn_error`. */
  cwd?: string | undefined;
  /** Overrides the target's variables, `init`'s exports and the env's own `env` option. */
  env?: Variables | undefined;
  /**
   * Counts from the command's start; the smaller of this and the env's `execTimeoutMs` applies. There is none by
   * default. A timeout or abort sends TERM, then KILL after 1 s, to the command's group and descendants, and on Linux
   * to orphans that left both. The call returns when they are gone, or after 5 s.
   */
  timeoutMs?: number | undefined;
  /** A `timeout` with the reason `idle` after this long without output. Waiting for a slow reader does not count. */
  idleTimeoutMs?: number | undefined;
  /** Make stderr the same pipe as stdout, which keeps their order. */
  mergeStderr?: boolean | undefined;
}

/** Options of {@link Shell.exec}. */
export interface ExecOptions extends CommandOptions {
  /** The command's input, sent through a pipe. Without it, stdin is `/dev/null`. */
  stdin?: string | Uint8Array | undefined;
  /** How much of each stream to keep, half from its head and half from its tail. 8 MiB by default, 256 MiB at most. */
  maxOutputBytes?: number | undefined;
  /** Gets all of stdout as it comes, in whole characters. If it throws, the command is killed: `callback_error`. */
  onStdout?: ((text: string) => void) | undefined;
  /** Like `onStdout`, for stderr. */
  onStderr?: ((text: string) => void) | undefined;
}

/** Options of {@link Shell.execStream}. */
export interface ExecStreamOptions extends CommandOptions {
  /** Keep stdin open for `write`. Without it, stdin is `/dev/null`. */
  stdin?: "pipe" | undefined;
  /**
   * Run in a terminal of this size, where `supports("pty")`. `write` types into it, with or without `stdin`, and all
   * that it shows comes as `stdout`. It closes when the command exits.
   */
  pty?: TerminalSize | undefined;
}

/** A command that ran to its end. */
export interface ExecOutput extends Output {
  /** 128 + n after death by signal n, and 127 for a missing program. */
  exitCode: number;
  /**
   * Whether child processes still had stdout or stderr open when the call stopped waiting: after 250 ms of silence, or
   * 2 s after the exit. They run until `destroy` and may keep writing, but never into another command's result.
   */
  outputOpen: boolean;
}

/** What a {@link RunningCommand} yields. More types may be added, so ignore those that you do not know. */
export type CommandEvent =
  | { type: "stdout" | "stderr"; data: Uint8Array }
  | { type: "exit"; exitCode: number }
  | { type: "error"; error: ExecutionError };

/** Options of {@link RunningCommand.kill}. */
export interface KillOptions extends Abortable {
  /** Send only this signal, such as `"SIGINT"` or `"INT"`, and do not wait for its effect. */
  signal?: string | undefined;
}

/**
 * A running command. It has one reader, drops no output, slows the command to the reader's pace, and ends with exactly
 * one `exit` or `error`. Leaving the loop early, or disposing of it, kills the command.
 */
export interface RunningCommand extends AsyncIterable<CommandEvent>, AsyncDisposable {
  /**
   * Sends input in order, and resolves when there is room for more. Input that the command no longer reads is
   * discarded. Without `stdin: "pipe"` or `pty`, after `closeStdin` or after the end, it is `invalid`.
   */
  write(data: string | Uint8Array): ExecResult<void>;
  /** Ends the input after what was written; in a terminal, with Ctrl-D. Idempotent. */
  closeStdin(): ExecResult<void>;
  /** Resizes the command's terminal, which sends it WINCH. Without `pty`, or after the end, it is `invalid`. */
  resize(size: TerminalSize): ExecResult<void>;
  /** Ends the command as a timeout would, but it ends with an `exit`. On a command that has ended it does nothing. */
  kill(options?: KillOptions): ExecResult<void>;
  /** Waits for the end, and discards output that no one is reading. */
  wait(): ExecResult<{ exitCode: number }>;
}

/** Names a background command within its env. */
export type BackgroundShellId = string;

/** Options of {@link Shell.startBackground}. The signal aborts the start, and has no effect once the call has returned. */
export interface BackgroundOptions extends Abortable {
  /** Relative to the env's `cwd`. If it cannot be entered, the start fails with `spawn_error`. */
  cwd?: string | undefined;
  env?: Variables | undefined;
}

/** Options of {@link Shell.pollBackground}. */
export interface PollOptions extends Abortable {
  /** The `cursor` of an earlier poll. Without it, output continues after the last poll that succeeded. */
  cursor?: string | undefined;
  /** How long to wait for new output or the exit. 0 by default. */
  waitMs?: number | undefined;
}

/** The new output of a background command, in whole characters. What is older than a stream's last 4 MiB is `dropped`. */
export interface BackgroundPoll extends Output {
  /** Once this is false, all the command's output has been returned. Its child processes may still add more. */
  running: boolean;
  /** Absent while the command runs, and if the process that waited for it was killed. */
  exitCode?: number;
  /** Pass this to a later poll to get the output after this one's. It can be used any number of times. */
  cursor: string;
}

/** One entry of {@link Shell.listBackground}. */
export interface BackgroundEntry {
  id: BackgroundShellId;
  command: Command;
  running: boolean;
}

/**
 * Commands. Calls may overlap freely, and those beyond the transport's limit queue. Each command has its own POSIX
 * session, and a terminal only with `pty`. Nothing that it does to its shell or process group harms the env or another
 * command.
 */
export interface Shell {
  /** Runs a command until it exits and its output closes. A non-zero exit is `ok`; an unknown status is an error. */
  exec(command: Command, options?: ExecOptions): ExecResult<ExecOutput>;
  /** Starts a command at once and gives its output as bytes. Bad arguments end it with an `error` event. */
  execStream(command: Command, options?: ExecStreamOptions): RunningCommand;
  /** Starts a command whose output is stored on the target. No timeout applies, and it survives a lost connection. */
  startBackground(command: Command, options?: BackgroundOptions): ExecResult<BackgroundShellId>;
  /** What a background command has printed since the cursor, and whether it still runs. An unknown id is `not_found`. */
  pollBackground(id: BackgroundShellId, options?: PollOptions): ExecResult<BackgroundPoll>;
  /** This env's background commands, oldest first, and also those that have ended. */
  listBackground(abortSignal?: AbortSignal): ExecResult<BackgroundEntry[]>;
  /** Kills a background command as a timeout would, and waits until it is gone. Its output and status can still be polled. */
  killBackground(id: BackgroundShellId, abortSignal?: AbortSignal): ExecResult<void>;
  /** Sends KILL, for exit handlers: synchronous, idempotent, never throwing. `no_pgid` means that the kill is not confirmed. */
  killBackgroundNow(id: BackgroundShellId): "killed" | "already_gone" | "no_pgid";
  /** Kills every background command and removes its output. An unreachable one is logged, and stays listed. */
  disposeBackgroundShells(): Promise<void>;
}
