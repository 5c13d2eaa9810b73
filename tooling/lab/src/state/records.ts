import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "@execenv/core/adapter";
import type { BackEndAccess } from "../back-ends/back-end.ts";
import type { BoxId } from "../boxes/box.ts";
import { labFolder } from "../folders.ts";
import { isDeclared, undeclaredError } from "../needs/declared.ts";
import { isRunning, type ProcessId } from "../system/process-id.ts";

/** The file that describes a started back end to other processes. */
export interface BackEndRecord extends BackEndAccess {
  version: 1;
  boxes: BoxId[];
  /** The process of the test run that started the back end. The back end ends with it. */
  owner?: ProcessId | undefined;
  /** The address of the contributor's own daemon or cluster, if that is used in place of the lab's. */
  borrowed?: string | undefined;
}

/** A folder for a back end's secrets. Only this user can read it, and it is deleted with the back end's record. */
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
    // Another user cannot read root's records or keys, so to that user the back end counts as not up.
    if (["ENOENT", "EACCES"].includes(errorCode(error))) return undefined;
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

/** Makes a function that reads the back end's variables of `.lab/env`. Throws if it is undeclared or not up. */
export function variablesOf(name: string): (variable: string) => string {
  if (!isDeclared(name)) throw undeclaredError(name);
  const variables = isUp(name) ? readRecord(name)?.variables : undefined;
  if (variables === undefined) throw new Error(`The lab's ${name} is not up. Run: npm run lab -- up ${name}`);
  return (variable) => variables[variable] ?? "";
}

/** Writes a file atomically, readable only by this user, since it may hold a secret. */
export function writePrivately(file: string, content: string | Uint8Array): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.${process.pid}`, content, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}
