import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { BackEndAccess } from "../back-ends/back-end.ts";
import type { BoxId } from "../boxes/box.ts";
import { labFolder } from "../folders.ts";
import { isDeclared, undeclaredError } from "../needs/declared.ts";
import { isRunning, type ProcessId } from "../system/process-id.ts";

/** What is stored of a back end that was started. */
export interface BackEndRecord extends BackEndAccess {
  version: 1;
  boxes: BoxId[];
  /** The test run with which it ends. */
  owner?: ProcessId | undefined;
  /** The contributor's own daemon or cluster that stands in for the lab's. */
  borrowed?: string | undefined;
}

/** A folder that only this user can read, and that goes with the back end's record. */
export function privateFolder(name: string): string {
  const folder = labFolder("started", name);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

const recordFile = (name: string) => labFolder("started", `${name}.json`);

export function readRecord(name: string): BackEndRecord | undefined {
  try {
    return JSON.parse(readFileSync(recordFile(name), "utf8")) as BackEndRecord;
  } catch (error) {
    // Root's lab is of no use to another user, who can read neither its keys nor this.
    if (["ENOENT", "EACCES"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}

export function writeRecord(name: string, record: BackEndRecord): void {
  writePrivately(recordFile(name), JSON.stringify(record));
}

export function removeRecord(name: string): void {
  for (const path of [recordFile(name), labFolder("started", name)]) rmSync(path, { recursive: true, force: true });
}

export function isUp(name: string): boolean {
  const record = readRecord(name);
  if (record === undefined || (record.owner && !isRunning(record.owner))) return false;
  return record.boxes.every(({ init, supervisor }) => isRunning(init) && isRunning(supervisor));
}

/** Reads what a back end that is up exports in `env`. */
export function variablesOf(name: string): (variable: string) => string {
  if (!isDeclared(name)) throw undeclaredError(name);
  const variables = isUp(name) ? readRecord(name)?.variables : undefined;
  if (variables === undefined) throw new Error(`The lab's ${name} is not up. Run: npm run lab -- up ${name}`);
  return (variable) => variables[variable] ?? "";
}

/** For a file that may hold a secret, and of which no reader may see half. */
export function writePrivately(file: string, content: string | Uint8Array): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.${process.pid}`, content, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}
