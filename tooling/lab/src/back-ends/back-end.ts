import type { Box } from "../box.ts";

/** A lane as `lanes.yaml` has it. */
export interface LabLane {
  type: string;
  options: { cwd: string; [option: string]: unknown };
}

/** One thing that `up` can start. */
export interface BackEnd {
  /** The names of its lanes, known before it runs, so that tests can be skipped by name. */
  lanes: readonly string[];
  /** Passes each box to `own` as soon as it runs, so that it is stopped if a later one fails. */
  start(own: (box: Box) => void): Promise<{ lanes: Record<string, LabLane>; variables?: Record<string, string> }>;
}
