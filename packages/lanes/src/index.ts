export type { S3Credentials, Session, SessionInfo, Snapshot } from "@execenv/sessions";
export { type Adapter, defineAdapter, type OptionKind, type OptionTable } from "./adapters/define.ts";
export type { CacheConfig, LaneConfig, LanesConfig, PoolConfig, SnapshotsConfig } from "./config/shape.ts";
export { type CreateLanesOptions, createLanes, type LanesOptions, loadLanes } from "./create.ts";
export type { LaneEvent } from "./events/types.ts";
export type * from "./lanes.ts";
