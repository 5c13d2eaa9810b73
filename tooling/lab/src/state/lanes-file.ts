import { existsSync, mkdirSync, rmSync } from "node:fs";
import { stringify } from "yaml";
import { BACK_ENDS } from "../back-ends/all.ts";
import type { LabLane } from "../back-ends/back-end.ts";
import { labFolder } from "../folders.ts";
import { quoteForShell } from "../system/quote.ts";
import { isUp, readRecord, type Started, writePrivately } from "./records.ts";

function running(): Started[] {
  return [...BACK_ENDS.keys()].filter(isUp).flatMap((name) => readRecord(name) ?? []);
}

/** The path of the lab's `lanes.yaml`. */
export function lanesFile(): string {
  return labFolder("lanes.yaml");
}

/** The lanes that are up now, by name. `host` always is. */
export function labLanes(): Record<string, LabLane> {
  const cwd = labFolder("host");
  if (!existsSync(cwd)) mkdirSync(cwd, { recursive: true });
  return Object.assign({ host: { type: "host", options: { cwd } } }, ...running().map(({ lanes }) => lanes));
}

/** Makes `lanes.yaml` and `env` say what is up now. */
export function publish(): void {
  writePrivately(lanesFile(), stringify({ version: 1, defaultLane: "host", lanes: labLanes() }, { lineWidth: 0 }));
  const variables = running().flatMap((record) => Object.entries(record.variables ?? {}));
  const exports = [["LAB_LANES", lanesFile()] as const, ...variables];
  writePrivately(labFolder("env"), exports.map(([name, value]) => `export ${name}=${quoteForShell(value)}\n`).join(""));
}

/** Publishes what is left, or nothing if that is only the host. */
export function withdraw(): void {
  if (running().length > 0) return publish();
  for (const file of [lanesFile(), labFolder("env")]) rmSync(file, { force: true });
}
