import type { FileInfo, PathRules } from "@execenv/core";
import type { WatchState } from "./watch-state.ts";

/** How far the target's clock may be off. A file modified this close to the first poll may still be changing. */
const CLOCK_SKEW_MS = 60_000;

/** Finds the paths that changed between one poll and the next. */
export class ChangeFinder {
  readonly #rules: PathRules;
  #last: WatchState;
  /**
   * When to report each path a second time. If the target's times are whole seconds, a second write of the same size
   * within one second is invisible, so a changed file is reported again once that second has passed.
   */
  readonly #reportAgainAt = new Map<string, number>();

  constructor(rules: PathRules, first: WatchState) {
    this.#rules = rules;
    this.#last = first;
    for (const entry of first.values()) {
      if (Math.abs(Date.now() - entry.mtimeMs) < CLOCK_SKEW_MS) this.#noteWrite(entry);
    }
  }

  next(current: WatchState): string[] {
    const last = this.#last;
    this.#last = current;
    const changed = new Set<string>();
    for (const [path, due] of this.#reportAgainAt) {
      if (due > performance.now()) continue;
      this.#reportAgainAt.delete(path);
      changed.add(path);
    }
    for (const [path, entry] of current) {
      if (isSame(entry, last.get(path))) continue;
      changed.add(path);
      this.#noteWrite(entry);
    }
    for (const path of last.keys()) {
      if (current.has(path)) continue;
      changed.add(path);
      // Report the parent too: it may have been replaced by another folder, which polling cannot tell.
      const folder = this.#rules.parent(path);
      if (current.has(folder)) changed.add(folder);
    }
    return [...changed];
  }

  #noteWrite({ path, kind, mtimeMs }: FileInfo): void {
    if (kind !== "directory" && mtimeMs % 1000 === 0) this.#reportAgainAt.set(path, performance.now() + 1000);
  }
}

function isSame(now: FileInfo, before: FileInfo | undefined): boolean {
  return (
    now.kind === before?.kind && now.size === before.size && now.mtimeMs === before.mtimeMs && now.mode === before.mode
  );
}
