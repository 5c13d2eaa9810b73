import type { Box } from "../boxes/box.ts";

/** A lane as `lanes.yaml` has it. */
export interface LabLane {
  type: string;
  options: { cwd: string; [option: string]: unknown };
}

/** What a back end that is up adds to `lanes.yaml` and `env`. */
export interface BackEndAccess {
  lanes: Record<string, LabLane>;
  variables?: Record<string, string>;
}

/** One thing that `up` can start. */
export interface BackEnd {
  /** The names of its lanes, known before it runs, so that tests can be skipped by name. */
  lanes: readonly string[];
  /** Why it cannot start on a machine that can run boxes, with the remedy. */
  obstacle?(): string | undefined;
  install: () => Promise<unknown>;
  /** Passes each box to `own` as soon as it runs, so that it is stopped if a later one fails. */
  start(own: (box: Box) => void): Promise<BackEndAccess>;
  /** Starts in place of `start` when a contributor has set the variable to something of their own. */
  borrowing?: { variable: string; start(value: string): Promise<BackEndAccess> };
}
