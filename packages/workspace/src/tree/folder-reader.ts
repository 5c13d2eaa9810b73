import type { ExecutionEnv, FileInfo, PathRules } from "@execenv/core";
import { Slots } from "@execenv/core/adapter";
import type { Budget } from "../budget.ts";
import { leaveOut } from "./failures.ts";
import { readIgnoreFile } from "./ignore-files.ts";

const OVERLAPPING_CALLS = 16;
/** A walk may bring this many entries more than the budget has left, since those that are dropped cost nothing. */
const SPARE_ENTRIES = 10_000;
/** The names go into one command line. */
const MAX_SKIPPED_NAMES = 200;
const PLAIN_NAME = /^[^/\\\0]{1,100}$/;

/** A folder of the listing. The root has no names. */
export interface Place {
  path: string;
  names: readonly string[];
}

/** Fetches folders' entries from the target, many folders a call, and holds them until they are taken. */
export class FolderReader {
  readonly #env: ExecutionEnv;
  readonly #paths: PathRules;
  readonly #budget: Budget;
  readonly #slots = new Slots(OVERLAPPING_CALLS);
  readonly #fetched = new Map<string, FileInfo[]>();
  #stopped = false;

  constructor(env: ExecutionEnv, paths: PathRules, budget: Budget) {
    this.#env = env;
    this.#paths = paths;
    this.#budget = budget;
  }

  /** A folder's entries, if they have been fetched. */
  take({ path }: Place): FileInfo[] | undefined {
    const entries = this.#fetched.get(path);
    this.#fetched.delete(path);
    return entries;
  }

  /** Makes the fetches that still wait do nothing. */
  stop(): void {
    this.#stopped = true;
  }

  /**
   * Fetches `depth` levels, and says whether it did. A walk that is not complete does not say where its gaps are, so
   * it is dropped for the folder's own entries: the caller goes on with each subfolder, and so closes in on the gap.
   */
  fetch(folder: Place, depth: number, skipped: Iterable<string>): Promise<boolean> {
    return this.#slots.run(async () => {
      if (this.#stopped) return false;
      const skipDirs = [...skipped].filter((name) => PLAIN_NAME.test(name)).slice(0, MAX_SKIPPED_NAMES);
      if (depth > 1 && (await this.#walk(folder, depth, skipDirs))) return true;
      await this.#list(folder);
      return depth === 1;
    });
  }

  readIgnoreFile(folder: Place, file: FileInfo): Promise<Uint8Array | undefined> {
    const relativePath = [...folder.names, file.name].join("/");
    return this.#slots.run(() => readIgnoreFile(this.#env, file, relativePath, this.#budget));
  }

  /** Makes other calls for a folder, within the same bound on overlapping ones. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#slots.run(work);
  }

  async #walk(folder: Place, depth: number, skipDirs: string[]): Promise<boolean> {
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

  async #list(folder: Place): Promise<void> {
    const limits = this.#limits();
    const walked = await this.#env.walk(folder.path, { ...limits, maxDepth: 1 });
    this.#fetched.set(folder.path, walked.ok ? walked.value.entries : []);
    if (walked.ok && walked.value.complete) return;
    if (walked.ok && walked.value.entries.length >= limits.maxEntries) return void this.#budget.runOut("entries");

    // Only listDir says why a folder that opens cannot be read.
    const listed = walked.ok ? await this.#env.listDir(folder.path, limits.abortSignal) : walked;
    if (listed.ok) this.#fetched.set(folder.path, listed.value);
    else if (folder.names.length === 0) throw listed.error;
    else leaveOut(this.#budget, folder.names.join("/"), listed.error);
  }

  #limits(): { maxEntries: number; abortSignal: AbortSignal } {
    const maxEntries = Math.min(this.#budget.entriesLeft + SPARE_ENTRIES, Number.MAX_SAFE_INTEGER);
    return { maxEntries, abortSignal: this.#budget.signal };
  }
}
