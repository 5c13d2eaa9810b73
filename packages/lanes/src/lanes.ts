import type { Abortable, CommonOptions, ConfigError, EnvError, ExecutionEnv, Result } from "@execenv/core";

/** Options of {@link Lanes.open}. */
export interface OpenOptions extends Abortable {
  /**
   * Options that the lane lists as `overridable`; any other is `config.not_overridable`. They replace the lane's, but
   * `env` is laid over the lane's `env`. They are taken as they are: `${VAR}` is not expanded.
   */
  options?: Readonly<Record<string, unknown>> | undefined;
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
  /**
   * Makes an env of a lane and connects it. The error is a `ConfigError`, or the `RemoteExecutionError` of the connect.
   * A failure leaves nothing behind, and no other lane is ever tried.
   */
  open(name?: string, options?: OpenOptions): Promise<Result<ExecutionEnv, EnvError>>;
  /**
   * Loads a lane's adapter and gives its factory, as the conformance suite needs it. The factory takes the common
   * options whatever `overridable` says, so do not hand it what a client sent. Its envs are the caller's to destroy.
   */
  factory(name?: string): Promise<Result<LaneFactory, ConfigError>>;
  /** Destroys an env. It is idempotent. An env that these lanes did not open is `invalid`, and is left alone. */
  release(env: ExecutionEnv): Promise<Result<void, EnvError>>;
  /** Destroys every env of `open` that is left, those still connecting included. An `open` under way or later is `destroyed`. */
  close(): Promise<void>;
}
