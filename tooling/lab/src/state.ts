import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { stringify } from "yaml";
import { BACK_ENDS } from "./back-ends/all.ts";
import type { LabLane } from "./back-ends/back-end.ts";
import type { BoxId } from "./box.ts";
import { labFolder } from "./folders.ts";
import { isRunning } from "./process-id.ts";
import { quoteForShell } from "./quote.ts";

/** What is stored of a back end that was started. */
export interface Started {
  version: 1;
  boxes: BoxId[];
  lanes: Record<string, LabLane>;
  variables?: Record<string, string>;
}

const recordFile = (name: string) => labFolder("started", `${name}.json`);

export function readRecord(name: string): Started | undefined {
  try {
    return JSON.parse(readFileSync(recordFile(name), "utf8")) as Started;
  } catch (error) {
    // Root's lab is of no use to another user, who can read neither its keys nor this.
    if (["ENOENT", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

export function writeRecord(name: string, record: Started): void {
  writePrivately(recordFile(name), JSON.stringify(record));
}

export function removeRecord(name: string): void {
  rmSync(recordFile(name), { force: true });
}

export function isUp(name: string): boolean {
  return readRecord(name)?.boxes.every(({ init }) => isRunning(init)) ?? false;
}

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

/** These files hold a private key, and no reader may see half of one. */
function writePrivately(file: string, content: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.${process.pid}`, content, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}
