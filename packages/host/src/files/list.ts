import { lstat } from "node:fs";
import type { FileInfo, WalkResult } from "@execenv/core";
import { fileErrorCode, fileFailure, throwIfAborted, type WalkLimits } from "@execenv/core/adapter";
import { fsPath, paths } from "./fs-path.ts";
import { BIGINT_STATS, readNames, statEntry, toFileInfo } from "./info.ts";
import { failedWith } from "./system-errors.ts";

/** Enough parallel `lstat` calls to keep Node's thread pool busy, but not to starve other file operations. */
const ENTRIES_AT_ONCE = 256;
const FOLDERS_AT_ONCE = 8;

/** Lists up to `limit` directory entries. Entries that are deleted during the listing are left out. */
export async function list(folder: string, abortSignal?: AbortSignal, limit: number = Infinity): Promise<FileInfo[]> {
  const names = await readNames(folder);
  const entries: FileInfo[] = [];
  for (let start = 0; start < names.length && entries.length < limit; start += ENTRIES_AT_ONCE) {
    throwIfAborted(abortSignal);
    entries.push(...(await statEach(folder, names.slice(start, start + ENTRIES_AT_ONCE))));
  }
  return entries.slice(0, limit);
}

/** Walks breadth-first, so that a truncated result still contains the parent folders of every entry. */
export async function walk(
  root: string,
  limits: WalkLimits,
  abortSignal?: AbortSignal,
  operations: { statEntry: typeof statEntry; list: typeof list } = { statEntry, list },
): Promise<WalkResult> {
  if ((await operations.statEntry(root)).kind !== "directory") throw fileFailure("not_directory");
  const entries: FileInfo[] = [];
  const folders = [{ path: root, depth: 0 }];
  let complete = true;

  const visit = async ({ path, depth }: { path: string; depth: number }): Promise<void> => {
    // Ask for one entry more than the limit, to detect whether the result is truncated.
    const found = await operations
      .list(path, abortSignal, limits.maxEntries - entries.length + 1)
      .catch((thrown: unknown) => {
        if (depth === 0 || abortSignal?.aborted) throw thrown;
        if (!["not_found", "not_directory"].includes(fileErrorCode(thrown))) complete = false;
        return [];
      });
    for (const entry of found) {
      entries.push(entry);
      const enters = entry.kind === "directory" && depth + 1 < limits.maxDepth && !limits.skipDirs.includes(entry.name);
      if (enters) folders.push({ path: entry.path, depth: depth + 1 });
    }
  };

  while (folders.length > 0 && entries.length <= limits.maxEntries) {
    await Promise.all(folders.splice(0, FOLDERS_AT_ONCE).map(visit));
  }
  return { entries: entries.slice(0, limits.maxEntries), complete: complete && entries.length <= limits.maxEntries };
}

/** Runs `lstat` on each name. It uses callbacks, because a promise per entry would cost more than the system call. */
function statEach(folder: string, names: readonly string[]): Promise<FileInfo[]> {
  return new Promise((resolve, reject) => {
    const entries: FileInfo[] = [];
    let pending = names.length;
    for (const name of names) {
      const path = paths.anchor(folder, name);
      lstat(fsPath(path), BIGINT_STATS, (error, stats) => {
        if (!error) entries.push(toFileInfo(path, stats, name));
        else if (!failedWith(error, "ENOENT", "ESRCH")) reject(error);
        if (--pending === 0) resolve(entries);
      });
    }
  });
}
