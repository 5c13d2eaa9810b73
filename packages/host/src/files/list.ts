import { lstat } from "node:fs";
import type { FileInfo, WalkResult } from "@execenv/core";
import { fileErrorCode, fileFailure, throwIfAborted, type WalkLimits } from "@execenv/core/adapter";
import { describe, EXACT, readNames, toFileInfo } from "./info.ts";
import { native, paths } from "./native-path.ts";
import { failedWith } from "./system-errors.ts";

/** Enough to keep Node's threads busy, and few enough that other calls get their turn. */
const ENTRIES_AT_ONCE = 256;
const FOLDERS_AT_ONCE = 8;

/** A folder's entries, or the first `limit` of them, without those that vanish meanwhile. */
export async function list(folder: string, abortSignal?: AbortSignal, limit: number = Infinity): Promise<FileInfo[]> {
  const names = await readNames(folder);
  const entries: FileInfo[] = [];
  for (let start = 0; start < names.length && entries.length < limit; start += ENTRIES_AT_ONCE) {
    throwIfAborted(abortSignal);
    entries.push(...(await describeEach(folder, names.slice(start, start + ENTRIES_AT_ONCE))));
  }
  return entries.slice(0, limit);
}

/** Walks level by level, so that an entry never comes without its parents. */
export async function walk(
  root: string,
  limits: WalkLimits,
  abortSignal?: AbortSignal,
  looks: { describe: typeof describe; list: typeof list } = { describe, list },
): Promise<WalkResult> {
  if ((await looks.describe(root)).kind !== "directory") throw fileFailure("not_directory");
  const entries: FileInfo[] = [];
  const folders = [{ path: root, depth: 0 }];
  let complete = true;

  const visit = async ({ path, depth }: { path: string; depth: number }): Promise<void> => {
    // One entry more than fits tells whether anything is left out.
    const found = await looks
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

/** A promise for each entry would cost more than its system call. */
function describeEach(folder: string, names: readonly string[]): Promise<FileInfo[]> {
  return new Promise((resolve, reject) => {
    const entries: FileInfo[] = [];
    let pending = names.length;
    for (const name of names) {
      const path = paths.anchor(folder, name);
      lstat(native(path), EXACT, (error, stats) => {
        if (!error) entries.push(toFileInfo(path, stats, name));
        else if (!failedWith(error, "ENOENT", "ESRCH")) reject(error);
        if (--pending === 0) resolve(entries);
      });
    }
  });
}
