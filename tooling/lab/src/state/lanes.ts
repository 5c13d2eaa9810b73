import { existsSync, mkdirSync } from "node:fs";
import { BACK_ENDS } from "../back-ends/all.ts";
import type { LabLane } from "../back-ends/back-end.ts";
import { labFolder } from "../folders.ts";
import { isDeclared, undeclaredError } from "../needs/declared.ts";
import { isUp, readRecord } from "./records.ts";

/** The path of the lab's `lanes.yaml`. */
export function lanesFile(): string {
  return labFolder("lanes.yaml");
}

export function hostLane(): LabLane {
  const cwd = labFolder("host");
  if (!existsSync(cwd)) mkdirSync(cwd, { recursive: true });
  return { type: "host", options: { cwd } };
}

/** The lanes that are up, by name. `host` always is. In a test, reading a lane that the file has not declared throws. */
export function labLanes(): Record<string, LabLane> {
  const lanes = { host: hostLane() };
  for (const [name, backEnd] of BACK_ENDS) {
    if (isDeclared(name)) {
      if (isUp(name)) Object.assign(lanes, readRecord(name)?.lanes);
      continue;
    }
    for (const lane of backEnd.lanes) {
      Object.defineProperty(lanes, lane, {
        get() {
          throw undeclaredError(lane);
        },
      });
    }
  }
  return lanes;
}
