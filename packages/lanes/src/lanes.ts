import type { Abortable, CommonOptions, ConfigError, EnvError, ExecutionEnv, Result } from "@execenv/core";
import type { SandboxInfo } from "@execenv/core/adapter";
import type { Session, SessionInfo, Snapshot } from "@execenv/sessions";

/** Options of {@link Lanes.open}. */
export interface OpenOptions extends Abortable {
  /** The session that the env works for: 1 to 128 letters, digits, `.`, `_` and `-`, and not `.` or `..`. */
  sessionId?: string | undefined;
  /** The id of the snapshot to restore, in place of the latest. */
  snapshot?: string | undefined;
  /** How long to wait for a session that is open elsewhere, before `session.busy`. 0 by default. */
  waitMs?: number | undefined;
  /** For the env's events, and for its sandbox if that is created by this open and not taken from the pool. */
  labels?: Readonly<Record<string, string>> | undefined;
  /**
   * Options that the lane lists as `overridable`; any other is `config.not_overridable`. They replace the lane's, but
   * `env` is laid over the lane's `env`. They are taken as they are: `${VAR}` is not expanded.
   */
  options?: Readonly<Record<string, unknown>> | undefined;
}

/** An env that {@link Lanes.open} has given. `await using` releases it, and `destroy` ends it without a save. */
export interface LaneEnv extends ExecutionEnv {
  /** If it was opened with a `sessionId`. */
  readonly session: Session | undefined;
}

/** Options of the calls that read a store. */
export interface StoreOptions extends Abortable {
  /** Whose store. Not needed if all lanes share one, or if the default lane's is meant. */
  lane?: string | undefined;
}

/** Options of {@link Lanes.forkSession}. */
export interface ForkSessionOptions extends StoreOptions {
  /** The id of the snapshot to start from. The latest by default. */
  snapshot?: string | undefined;
}

/** Options of {@link Lanes.deleteSession}. */
export interface DeleteSessionOptions extends Abortable {
  /** Only from this lane's store, and the caches of the lanes that share it. By default, from all. */
  lane?: string | undefined;
  /** As for `open`. */
  waitMs?: number | undefined;
}

/** Options of {@link Lanes.listSandboxes}. */
export interface SandboxFilter extends Abortable {
  /** Only on this lane's back end. By default, on that of every lane. */
  lane?: string | undefined;
  /** Only those that have all of these. */
  labels?: Readonly<Record<string, string>> | undefined;
}

/** Options of {@link Lanes.prune}. */
export interface PruneOptions extends SandboxFilter {
  /** Only say what would be removed. */
  dryRun?: boolean | undefined;
}

/** A back end that fails does not keep the others from being asked. */
export interface SandboxReport {
  /** The lanes whose back ends were asked. With none, the report says nothing about any sandbox. */
  lanes: string[];
  /** The oldest first. `lane` is the first that leads to the sandbox's back end, which need not be the one that made it. */
  sandboxes: (SandboxInfo & { lane: string })[];
  failures: { lane: string; error: EnvError }[];
}

/** What a lane is, without its options, which may hold secrets. */
export interface LaneInfo {
  name: string;
  type: string;
  /** Its `snapshots.store`: an `s3://` address, or an absolute path. */
  store: string | undefined;
  /** Whether it has a `policy`. */
  guarded: boolean;
}

/** How many of a lane's envs are ready, are open or opening, and wait for `maxOpen`. */
export interface PoolStatus {
  warm: number;
  open: number;
  waiting: number;
}

/**
 * Makes an env of one lane, with `options` laid over the lane's; one that is `undefined` takes the lane's away. It does
 * no I/O, and throws `ConfigError`.
 */
export type LaneFactory = (options?: CommonOptions) => ExecutionEnv;

/** The lanes of one configuration, and the envs that they have opened. No method throws or rejects. */
export interface Lanes extends AsyncDisposable {
  /** The names of the lanes. */
  readonly names: readonly string[];
  /** What `open` takes when it is given no name: the configuration's `defaultLane`, or its only lane. */
  readonly defaultLane: string | undefined;
  /** Each lane, in the order of `names`. */
  describe(): LaneInfo[];
  /**
   * Gives a connected env, with the session's workspace restored. The error is a `ConfigError` or a
   * `RemoteExecutionError`. A failure leaves nothing behind, and no other lane is ever tried.
   */
  open(name?: string, options?: OpenOptions): Promise<Result<LaneEnv, EnvError>>;
  /**
   * Loads a lane's adapter and gives its factory, as the conformance suite needs it. The factory takes the common
   * options whatever `overridable` says, so do not hand it what a client sent. Its envs are the caller's to destroy.
   */
  factory(name?: string): Promise<Result<LaneFactory, ConfigError>>;
  /**
   * Saves the env's session, if it has a store, and destroys the env. If the save fails, the env is kept for another try.
   * It is idempotent. An env that these lanes did not open is `invalid`, and is left alone.
   */
  release(env: ExecutionEnv, options?: Abortable): Promise<Result<void, EnvError>>;
  /** Saves the env's session, and leaves it open. */
  save(env: ExecutionEnv, options?: Abortable): Promise<Result<Snapshot, EnvError>>;
  /** The sessions in a store, sorted by id. */
  listSessions(options?: StoreOptions): Promise<Result<SessionInfo[], EnvError>>;
  /** A session's snapshots, the newest first. One that does not exist has none. */
  listSnapshots(sessionId: string, options?: StoreOptions): Promise<Result<Snapshot[], EnvError>>;
  /** Makes a new session from a copy of a snapshot, and gives that. `from` may be open meanwhile. */
  forkSession(from: string, to: string, options?: ForkSessionOptions): Promise<Result<Snapshot, EnvError>>;
  /** Removes a session's snapshots and cache volumes. It is idempotent. One that is open is `session.busy`. */
  deleteSession(sessionId: string, options?: DeleteSessionOptions): Promise<Result<void, EnvError>>;
  /** The state of each lane's pool in this process, by the lane's name. */
  pools(): Record<string, PoolStatus>;
  /** The sandboxes that execenv has created on the lanes' back ends, from any process. */
  listSandboxes(options?: SandboxFilter): Promise<Result<SandboxReport, EnvError>>;
  /** Removes those that are `abandoned`, and reports them. */
  prune(options?: PruneOptions): Promise<Result<SandboxReport, EnvError>>;
  /**
   * Releases every env of `open` that is left, and empties the pools. A save that fails is logged as an error, and its env
   * is destroyed. An `open` under way or later is `destroyed`.
   */
  close(): Promise<void>;
}
