import { rmSync } from "node:fs";
import { quote } from "@execenv/core/internal";
import { stringify } from "yaml";
import { BACK_ENDS } from "../back-ends/all.ts";
import { labFolder } from "../folders.ts";
import { hostLane, lanesFile } from "./lanes.ts";
import { type BackEndRecord, isUp, readRecord, writePrivately } from "./records.ts";

function runningBackEnds(): BackEndRecord[] {
  return [...BACK_ENDS.keys()].filter(isUp).flatMap((name) => readRecord(name) ?? []);
}

/** Writes `lanes.yaml` and `env` for the back ends that are up. */
export function publish(): void {
  const records = runningBackEnds();
  const lanes = { host: hostLane(), ...Object.fromEntries(records.flatMap((record) => Object.entries(record.lanes))) };
  writePrivately(lanesFile(), stringify({ version: 1, defaultLane: "host", lanes }, { lineWidth: 0 }));
  const variables = records.flatMap((record) => Object.entries(record.variables ?? {}));
  const exports = [["LAB_LANES", lanesFile()] as const, ...variables];
  writePrivately(labFolder("env"), exports.map(([name, value]) => `export ${name}=${quote(value)}\n`).join(""));
}

/** Updates the two files after back ends have stopped, or removes them if no back end is up. */
export function publishRemaining(): void {
  if (runningBackEnds().length > 0) return publish();
  for (const file of [lanesFile(), labFolder("env")]) rmSync(file, { force: true });
}
