import type { Readable, Writable } from "node:stream";
import type { EnvError } from "../errors.ts";
import type { SignalSender } from "./backend.ts";
import type { TerminalSize } from "./shell.ts";

/** The far side of a terminal in which a shell runs. */
export interface TerminalChannel {
  stdin: Writable;
  stdout: Readable;
  /** The shell's exit status, or `undefined` if the channel closed without one. It may reject with the reason. */
  exited: Promise<number | undefined>;
  resize?(size: TerminalSize): void | Promise<void>;
  close(): void | Promise<void>;
}

/** What `runInTerminal` needs of a target, for one command. */
export interface TerminalSite {
  /** How long the shell may take to answer once its terminal is open. An rc file can keep it from ever starting. */
  readonly connectTimeoutMs: number;
  /** For a link without pings: the terminal prints something this often, which is not part of the output. */
  readonly keepAliveMs?: number | undefined;
  /**
   * Starts a `sh` that leads the session of a new terminal. Its script defines `start_command`, and ends with `program`.
   * That function runs a subshell, which calls `enter_terminal CWD SH` and then becomes the command.
   */
  open(program: string, abortSignal: AbortSignal): Promise<TerminalChannel>;
  /** Sees to it that this shell's session ends if the client goes. The command starts after that. */
  guard(leader: number): Promise<void>;
  /** Gives the way to signal the command, which must spare the shell, although the two share a group. */
  started(pid: number): SignalSender;
  /** Ends the shell. With `hangUp` the command may still run, and ends too. It rejects if the target is out of reach. */
  release(hangUp: boolean): Promise<void>;
  /** Resolves if the target goes out of reach. */
  lost?: Promise<EnvError>;
}
