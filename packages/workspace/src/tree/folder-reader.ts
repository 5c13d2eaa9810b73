import type { ExecutionEnv, FileInfo, PathRules } from "@execenv/core";
import { Slots } from "@execenv/core/adapter";
import type { Budget } from "../budget.ts";
import { recordUnreadable } from "./path-errors.ts";

const MAX_CONCURRENT_CALLS = 16;
/** A walk may return this many entries beyond the remaining `maxEntries`, because excluded entries do not count. */
const SPARE_ENTRIES = 10_000;
/** Limits `skipDirs`, whose names all go on one command line. */
const MAX_SKIPPED_NAMES = 200;
const PLAIN_NAME = /^[^/\\\0]{1,100}$/;

/** A folder's absolute path, and the segments of its path from the listing's root (none for the root itself). */
export interface FolderPath {
  path: string;
  names: readonly string[];
}

/** Fetches directory entries from the target, many folders per call, and buffers them until `take` is called. */
export class FolderReader {
  readonly #env: ExecutionEnv;
  readonly #paths: PathRules;
  readonly #budget: Budget;
  readonly #slots = new Slots(MAX_CONCURRENT_CALLS);
  readonly #fetched = new Map<string, FileInfo[]>();
  #stopped = false;

  constructor(env: ExecutionEnv, paths: PathRules, budget: Budget) {
    this.#env = env;
    this.#paths = paths;
    this.#budget = budget;
  }

  /** Removes a folder's entries from the buffer and returns them, or `undefined` if they were not fetched. */
  take({ path }: FolderPath): FileInfo[] | undefined {
    const entries = this.#fetched.get(path);
    this.#fetched.delete(path);
    return entries;
  }

  /** Cancels the fetches that are still queued. */
  stop(): void {
    this.#stopped = true;
  }

  /**
   * Fetches `depth` levels, and returns whether it got them all. An incomplete walk does not say what is missing, so it
   * is discarded and only this folder is listed. The caller then fetches each subfolder, which narrows down the
   * failure.
   */
  fetch(folder: FolderPath, depth: number, skipped: Iterable<string>): Promise<boolean> {
    return this.#slots.run(async () => {
      if (this.#stopped) return false;
      const skipDirs = [...skipped].filter((name) => PLAIN_NAME.test(name)).slice(0, MAX_SKIPPED_NAMES);
      if (depth > 1 && (await this.#walk(folder, depth, skipDirs))) return true;
      await this.#list(folder);
      return depth === 1;
    });
  }

  /** Runs other env calls under the same concurrency limit as the fetches. */
  runLimited<T>(work: () => Promise<T>): Promise<T> {
    return this.#slots.run(work);
  }

  async #walk(folder: FolderPath, depth: number, skipDirs: string[]): Promise<boolean> {
    const maxDepth = depth === Infinity ? undefined : depth;
    const walked = await this.#env.walk(folder.path, { ...this.#limits(), maxDepth, skipDirs });
    if (!walked.ok || !walked.value.complete) return false;

    const skipped = new Set(skipDirs);
    const top = { entries: [] as FileInfo[], depth: 0 };
    const entered = new Map([[this.#paths.trim(folder.path), top]]);
    this.#fetched.set(folder.path, top.entries);
    for (const entry of walked.value.entries) {
      const parent = entered.get(this.#paths.parent(entry.path));
      if (!parent) continue;
      parent.entries.push(entry);
      if (entry.kind !== "directory" || parent.depth + 1 === depth || skipped.has(entry.name)) continue;
      const below = { entries: [], depth: parent.depth + 1 };
      entered.set(entry.path, below);
      this.#fetched.set(entry.path, below.entries);
    }
    return true;
  }

  async #list(folder: FolderPath): Promise<void> {
    const limits = this.#limits();
    const walked = await this.#env.walk(folder.path, { ...limits, maxDepth: 1 });
    this.#fetched.set(folder.path, walked.ok ? walked.value.entries : []);
    if (walked.ok && walked.value.complete) return;
    if (walked.ok && walked.value.entries.length >= limits.maxEntries) return void this.#budget.recordLimit("entries");

    // The walk was incomplete but gave no reason. listDir reports the error.
    const listed = walked.ok ? await this.#env.listDir(folder.path, limits.abortSignal) : walked;
    if (listed.ok) this.#fetched.set(folder.path, listed.value);
    else if (folder.names.length === 0) throw listed.error;
    else recordUnreadable(this.#budget, folder.names.join("/"), listed.error);
  }

  #limits(): { maxEntries: number; abortSignal: AbortSignal } {
    const maxEntries = Math.min(this.#budget.entriesLeft + SPARE_ENTRIES, Number.MAX_SAFE_INTEGER);
    return { maxEntries, abortSignal: this.#budget.signal };
  }
}
