import type { CopyStats } from "./copy-stats.ts";
import type { Endpoint } from "./endpoint.ts";
import type { ListedEntry } from "./listed-entry.ts";
import type { Destination } from "./open-endpoints.ts";

/** The state of a copy after both ends have been listed, which the steps that compare them share. */
export interface CopyContext {
  from: Endpoint;
  to: Destination;
  /** The destination's entries, by relative path. */
  existing: ReadonlyMap<string, ListedEntry>;
  stats: CopyStats;
  signal: AbortSignal;
}
