import type { Readable, Writable } from "node:stream";
import type { EnvError } from "../errors.ts";
import type { SignalSender } from "./command-backend.ts";
import type { TerminalSize } from "./shell.ts";

/** The client's end of a terminal on the target, in which a shell runs. */
export interface TerminalChannel {
  stdin: Writable;
  stdout: Readable;
  /** The shell's exit status, or `undefined` if the channel closed without one. It may reject with the reason. */
  exited: Promise<number | undefined>;
  resize?(size: TerminalSize): void | Promise<void>;
  close(): void | Promise<void>;
}

/** The operations that `runInTerminal` needs from a target, for one command. */
export interface TerminalSite {
  /** How long the shell may take to answer once its terminal is open. An rc file can keep it from ever starting. */
  readonly connectTimeoutMs: number;
  /** For a connection without pings: the shell prints a keep-alive record this often, which is left out of the output. */
  readonly keepAliveMs?: number | undefined;
  /**
   * Starts a `sh` as the POSIX session leader of a new terminal. Its script must define `start_command` and end with
   * `program`. `start_command` runs a subshell, which calls `enter_terminal CWD SH` and then execs the command.
   */
  open(program: string, abortSignal: AbortSignal): Promise<TerminalChannel>;
  /** Arranges for the leader's POSIX session to be killed if the client dies. The command starts only after that. */
  guard(leader: number): Promise<void>;
  /** Returns a function that signals the command but not the leader, although the two share a process group. */
  started(pid: number): SignalSender;
  /** Ends the leader, and with `hangUp` also the command. Rejects if the target is unreachable. */
  release(hangUp: boolean): Promise<void>;
  /** Resolves if the connection to the target is lost. */
  lost?: Promise<EnvError>;
}
