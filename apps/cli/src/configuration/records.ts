import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode, messageOf, show } from "@execenv/core/adapter";
import { defaultStateDir } from "../device/settings.ts";
import { type Fingerprint, sha256Of } from "./fingerprint.ts";

const VERSION = 1;

/** What the command remembers between runs, by kind. Each record is a file of its own, so runs need no lock. */
interface Kinds {
  /** A folder in which sandboxes could write, from the start of the first to the end of the last. The id is its path. */
  folder: { id: string; firstMs: number; lastMs: number };
  /** A run whose sandbox can write in these folders. It stays if the run is killed. */
  run: { id: string; folders: string[]; seenMs: number };
  /** A configuration as it was last known to be the user's. In `changedIn`, it changed while a sandbox could write. */
  file: { id: string; fingerprint: Fingerprint; changedIn: string[] };
}

export type StoredRecord<Kind extends keyof Kinds> = Kinds[Kind];

export function recordsFolder(): string {
  return defaultStateDir("trust");
}

export function readRecords<Kind extends keyof Kinds>(kind: Kind): Kinds[Kind][] {
  const folder = recordsFolder();
  const names = unlessMissing(() => readdirSync(folder), ["ENOENT", "ENOTDIR", "EACCES"]) ?? [];
  return names
    .filter((name) => name.startsWith(`${kind}-`))
    .flatMap((name) => unlessMissing(() => readRecord(join(folder, name)) as Kinds[Kind], ["ENOENT"]) ?? []);
}

export function writeRecord<Kind extends keyof Kinds>(kind: Kind, record: Kinds[Kind]): void {
  const staged = join(recordsFolder(), `new-${randomUUID()}`);
  mkdirSync(recordsFolder(), { recursive: true, mode: 0o700 });
  writeFileSync(staged, JSON.stringify({ ...record, version: VERSION }), { mode: 0o600, flush: true });
  renameSync(staged, pathOf(kind, record.id));
}

export function removeRecord(kind: keyof Kinds, id: string): void {
  rmSync(pathOf(kind, id), { force: true });
}

function pathOf(kind: keyof Kinds, id: string): string {
  return join(recordsFolder(), `${kind}-${sha256Of(id)}.json`);
}

function readRecord(path: string): unknown {
  const text = readFileSync(path, "utf8");
  try {
    const record = JSON.parse(text) as { version: unknown };
    if (record.version !== VERSION) throw new Error("Another release of execenv has written it.");
    return record;
  } catch (cause) {
    throw new Error(
      `Cannot read ${show(path)}. Remove it, and then read your configuration for changes that are not yours. ${messageOf(cause)}`,
      { cause },
    );
  }
}

function unlessMissing<T>(read: () => T, codes: readonly string[]): T | undefined {
  try {
    return read();
  } catch (thrown) {
    if (codes.includes(errorCode(thrown) ?? "")) return undefined;
    throw thrown;
  }
}
