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

/** A group of servers or targets that `up` starts together, such as Docker or the SSH servers. */
export interface BackEnd {
  /** The names of its lanes, known before it runs, so that tests can be skipped by name. */
  lanes: readonly string[];
  /** Why it cannot start on a machine that can run boxes, with the remedy. */
  obstacle?(): string | undefined;
  install: () => Promise<unknown>;
  /** Starts the back end, and passes each new box to `onBox`, so that the box is stopped if a later step fails. */
  start(onBox: (box: Box) => void): Promise<BackEndAccess>;
  /** If `variable` names the contributor's own daemon or cluster, this `start` is called with its value instead. */
  borrowing?: { variable: string; start(value: string): Promise<BackEndAccess> };
}
