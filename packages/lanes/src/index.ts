export { type Adapter, defineAdapter, type OptionKind, type OptionTable } from "./adapters/define.ts";
export type { LaneConfig, LanesConfig } from "./config/shape.ts";
export { type CreateLanesOptions, createLanes, type LanesOptions, loadLanes } from "./create.ts";
export type { LaneFactory, Lanes, OpenOptions } from "./lanes.ts";
