import type { Policy } from "@execenv/guard";

/** What a configuration file holds. In every string value, `${VAR}` and `${VAR:-default}` are replaced. */
export interface LanesConfig {
  /** The version of the format: 1. */
  version: number;
  /** The lane that `open` takes when it is given no name. Not needed if there is only one. */
  defaultLane?: string | undefined;
  /** More types of lane: a package or a path, whose default export is the result of `defineAdapter`. */
  adapters?: Readonly<Record<string, string>> | undefined;
  lanes: Readonly<Record<string, LaneConfig>>;
}

/** A named way to make envs. */
export interface LaneConfig {
  /** `host`, `ssh`, `command`, or a name from `adapters`. */
  type: string;
  /** The options of that type's factory. */
  options?: object | undefined;
  /** The options that `open` may set. None by default. */
  overridable?: readonly string[] | undefined;
  /** Guards every env of the lane, as `guardEnv` does. `open` cannot change it. */
  policy?: Policy | undefined;
}
