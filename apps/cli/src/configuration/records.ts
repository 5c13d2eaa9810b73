import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode, messageOf, show } from "@execenv/core/adapter";
import { defaultStateDir } from "../process/state-dir.ts";
import { type Fingerprint, sha256Of } from "./fingerprint.ts";

const VERSION = 1;

/** The records that trust.ts keeps between runs, by kind. Each is a separate file, so runs need no lock. */
interface TrustRecords {
  /** A folder (`id`) that sandboxes could write to, with the times when that access first began and last ended. */
  folder: { id: string; firstMs: number; lastMs: number };
  /** A running command whose sandbox can write to these folders. If the command is killed, the record remains. */
  run: { id: string; folders: string[]; seenMs: number };
  /** A configuration's last trusted state. `changedIn` lists folders that a sandbox could write to when it changed. */
  file: { id: string; fingerprint: Fingerprint; changedIn: string[] };
}

export type StoredRecord<Kind extends keyof TrustRecords> = TrustRecords[Kind];

export function recordsFolder(): string {
  return defaultStateDir("trust");
}

export function readRecords<Kind extends keyof TrustRecords>(kind: Kind): TrustRecords[Kind][] {
  const folder = recordsFolder();
  const names = ignoringErrors(() => readdirSync(folder), ["ENOENT", "ENOTDIR", "EACCES"]) ?? [];
  return names
    .filter((name) => name.startsWith(`${kind}-`))
    .flatMap((name) => ignoringErrors(() => readRecord(join(folder, name)) as TrustRecords[Kind], ["ENOENT"]) ?? []);
}

export function writeRecord<Kind extends keyof TrustRecords>(kind: Kind, record: TrustRecords[Kind]): void {
  const staged = join(recordsFolder(), `new-${randomUUID()}`);
  mkdirSync(recordsFolder(), { recursive: true, mode: 0o700 });
  writeFileSync(staged, JSON.stringify({ ...record, version: VERSION }), { mode: 0o600, flush: true });
  renameSync(staged, pathOf(kind, record.id));
}

export function removeRecord(kind: keyof TrustRecords, id: string): void {
  rmSync(pathOf(kind, id), { force: true });
}

function pathOf(kind: keyof TrustRecords, id: string): string {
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

function ignoringErrors<T>(read: () => T, codes: readonly string[]): T | undefined {
  try {
    return read();
  } catch (thrown) {
    if (codes.includes(errorCode(thrown) ?? "")) return undefined;
    throw thrown;
  }
}
