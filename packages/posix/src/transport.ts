import type { Duplex, Readable, Writable } from "node:stream";
import type { EnvHandle, Logger, RemoteExecutionError, TerminalSize } from "@execenv/core";

/** One program that runs on the target, with its streams byte for byte. */
export interface Channel {
  stdin: Writable;
  /** Ends, closes or errors when the channel is lost. Pausing it must slow this channel alone. */
  stdout: Readable;
  stderr: Readable;
  /** The exit status, or `undefined` if the channel closed without one. It may reject with the reason for a loss. */
  exited: Promise<number | undefined>;
  /** For a channel with a terminal. Where the target confirms a new size, it resolves then. */
  resize?(size: TerminalSize): void | Promise<void>;
  /** Frees the channel, even one that is paused or has unsent input. Idempotent. */
  close(): void | Promise<void>;
}

/** Options of {@link Transport.open}. */
export interface ChannelOptions {
  /**
   * Runs the program as the leader of a session with a new terminal, whose output is `stdout`. The engine calls `resize`
   * before the command starts, so this first size may be ignored. Only asked of an env with the feature `pty`.
   */
  pty?: TerminalSize | undefined;
  /** Gives up the opening. It has no effect on a channel that is open. */
  abortSignal?: AbortSignal | undefined;
}

/** A way to start programs on a target. The engine needs nothing else. */
export interface Transport {
  /**
   * Starts `argv`, reconnecting first if the link was lost, and rejects with a `RemoteExecutionError`. The engine only
   * asks for a bare shell, such as `["sh"]`, and sends all else over stdin; in a terminal, for a shell and its script. If this rejects while other channels are
   * open, calls queue for those.
   */
  open(argv: readonly string[], options?: ChannelOptions): Promise<Channel>;
  /**
   * Connects to a port of the target's loopback, with half-close. Without it, or once it rejects with `not_supported`,
   * a command on the target relays each connection.
   */
  dial?(port: number): Promise<Duplex>;
  /** A request has had no answer, so the connections that are open may be dead. New channels should avoid them. */
  doubt?(): void;
}

/** The times of an env's lease. */
export interface LeaseTerms {
  /** The time between two renewals. */
  intervalMs: number;
  /** How long after a renewal the sandbox must still be there. It is somewhat more than `leaseMs`. */
  patienceMs: number;
}

/** What a {@link Provision} works with. */
export interface ProvisionContext {
  /** When it aborts, the provision removes what it has made and rejects. */
  abortSignal: AbortSignal;
  /** The env's logger. It never throws. */
  logger: Required<Logger>;
  /** Waits for a step with a limit of its own, such as pulling an image, outside the default connect timeout. */
  takeTime: <T>(step: Promise<T>) => Promise<T>;
  lease: LeaseTerms;
  /** The handle of a sandbox to wake and own. If that is gone, the provision rejects with `environment_lost`. */
  resume?: EnvHandle;
}

/** A target that is ready for channels. */
export interface Provisioned {
  transport: Transport;
  handle: EnvHandle;
  /** Closes the transport and removes what the provision created, never what it attached to. */
  release(): Promise<void>;
  /** For a transport that has no pings: each channel is sent a byte this often, so that no proxy closes it as idle. */
  keepAliveMs?: number | undefined;
  /** How many processes the target allows. Commands queue sooner, so that the engine's own leave room for theirs. */
  maxProcesses?: number | undefined;
  /**
   * For a link on which many MiB can wait behind a paused channel, as through a chain of proxies. While a command's
   * reader lags, one more channel then holds its output back on the target.
   */
  deepBuffers?: boolean | undefined;
  /** Whether `release` takes the target's files with it, so that the engine need not remove its own first. */
  disposable?: boolean | undefined;
  /** Sends a signal, such as `TERM`, to those of a command's processes that are another user's by now, as after `sudo`. */
  signalAsRoot?(signal: string, pids: readonly number[]): Promise<void>;
  /**
   * How a sandbox that the provision owns ends with the lease. `init`: it runs `initArgv`, and the engine stops that.
   * `service`: its service ends it unless it is renewed. Without it, the engine ends only its own processes and files.
   */
  expiry?: "init" | "service" | undefined;
  /** Pauses the sandbox and closes the transport, in place of `release`. If it rejects, both must still work. */
  suspend?(): Promise<void>;
  /** In place of `release` after a resume that has failed: leaves the sandbox as it was found, and closes the transport. */
  putBack?(): Promise<void>;
  /** Whether another env has resumed the sandbox. The temporary folder is then that env's, and `destroy` leaves it. */
  isTakenOver?(): Promise<boolean>;
  /**
   * Asked when a channel is lost: is the sandbox gone (`environment_lost`), or only the link (`undefined`)?
   * `connect_failed` says why no shell can start, and is used for one that has ended without an answer or a status.
   */
  diagnose?(): Promise<RemoteExecutionError | undefined>;
}

/** Creates or reaches a target, and rejects with a `RemoteExecutionError`. It runs once for each attempt to connect. */
export type Provision = (context: ProvisionContext) => Promise<Provisioned>;
