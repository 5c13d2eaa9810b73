import type { Policy } from "@execenv/guard";

/** What a configuration file holds. In every string value, `${VAR}` and `${VAR:-default}` are replaced. */
export interface LanesConfig {
  /** The version of the format: 1. */
  version: number;
  /** The lane that `open` takes when it is given no name. Not needed if there is only one. */
  defaultLane?: string | undefined;
  /** More types of lane: a package or a path, whose default export is the result of `defineAdapter`. */
  adapters?: Readonly<Record<string, string>> | undefined;
  /** Each way to make envs, by its name. */
  lanes: Readonly<Record<string, LaneConfig>>;
}

/** A named way to make envs. */
export interface LaneConfig {
  /** `host`, `ssh`, `docker`, `k8s`, `e2b`, `adb`, `device`, `command`, or a name from `adapters`. */
  type: string;
  /** The options of that type's factory. */
  options?: object | undefined;
  /** The options that `open` may set. None by default. */
  overridable?: readonly string[] | undefined;
  /** Guards every env of the lane, as `guardEnv` does. `open` cannot change it. */
  policy?: Policy | undefined;
  /** Warm sandboxes, and a bound on those that are open. */
  pool?: PoolConfig | undefined;
  /** Keeps each session's workspace from one open to the next. */
  snapshots?: SnapshotsConfig | undefined;
  /** A volume for each session, on Docker and Kubernetes. */
  cache?: CacheConfig | undefined;
  /** Whether a session gets a scratchpad. True by default. */
  scratchpad?: boolean | undefined;
}

/** Both counts are for one process. */
export interface PoolConfig {
  /** How many connected sandboxes to keep ready, beside those that are open. */
  warm?: number | undefined;
  /** How many envs may be open or opening. Further opens queue. */
  maxOpen?: number | undefined;
}

/** Where sessions are kept, and what of them. */
export interface SnapshotsConfig {
  /** A folder that exists, or `s3://bucket/prefix`. */
  store: string;
  /** How many snapshots of a session to keep. 3 by default. */
  keep?: number | undefined;
  /** Globs of what is not saved. One with no slash but a final one matches a name at any depth. */
  exclude?: readonly string[] | undefined;
  /** A save fails if the workspace's files are larger. No limit by default. */
  maxBytes?: number | undefined;
  /** How long a session stays busy after its holder has fallen silent. A minute, or the env's `leaseMs` if that is less. */
  leaseMs?: number | undefined;
  /** The S3 server. By default `$AWS_ENDPOINT_URL_S3`, `$AWS_ENDPOINT_URL`, or else Amazon's. */
  endpoint?: string | undefined;
  /** By default `$AWS_REGION`, `$AWS_DEFAULT_REGION`, or else `us-east-1`. */
  region?: string | undefined;
  /** Without it, the key comes from the option `s3Credentials`, or else from `$AWS_ACCESS_KEY_ID` and its like. */
  accessKeyId?: string | undefined;
  /** The other half of `accessKeyId`. */
  secretAccessKey?: string | undefined;
  /** For a temporary key. */
  sessionToken?: string | undefined;
  /** Allows an `http://` endpoint that is not on loopback. */
  allowHttp?: boolean | undefined;
}

/** A session's cache volume. */
export interface CacheConfig {
  /** Where it is mounted. `/cache` by default. It is never saved, even if it lies in the workspace. */
  path?: string | undefined;
  /** On Kubernetes: bytes, or a size. 10Gi by default. */
  size?: number | string | undefined;
  /** On Kubernetes. The cluster's default class by default. */
  storageClassName?: string | undefined;
}
