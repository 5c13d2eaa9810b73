import type { FileInfo, PathRules } from "@execenv/core";
import type { WatchState } from "./watch-state.ts";

/** How far the target's clock may be off. A file modified this close to the first poll may still be changing. */
const CLOCK_SKEW_MS = 60_000;

/** Returns a function that takes each poll's state, and returns the paths that changed since the previous poll. */
export function createChangeFinder(rules: PathRules, first: WatchState): (current: WatchState) => string[] {
  let previous = first;
  /**
   * When to report each path a second time. If the target's times are whole seconds, a second write of the same size
   * within one second is invisible, so a changed file is reported again once that second has passed.
   */
  const reportAgainAt = new Map<string, number>();
  const noteWrite = ({ path, kind, mtimeMs }: FileInfo): void => {
    if (kind !== "directory" && mtimeMs % 1000 === 0) reportAgainAt.set(path, performance.now() + 1000);
  };
  for (const entry of first.values()) if (Math.abs(Date.now() - entry.mtimeMs) < CLOCK_SKEW_MS) noteWrite(entry);

  return (current) => {
    const changed = new Set<string>();
    for (const [path, due] of reportAgainAt) {
      if (due > performance.now()) continue;
      reportAgainAt.delete(path);
      changed.add(path);
    }
    for (const [path, entry] of current) {
      if (isSame(entry, previous.get(path))) continue;
      changed.add(path);
      noteWrite(entry);
    }
    for (const path of previous.keys()) {
      if (current.has(path)) continue;
      changed.add(path);
      // Report the parent too: it may have been replaced by another folder, which polling cannot tell.
      const folder = rules.parent(path);
      if (current.has(folder)) changed.add(folder);
    }
    previous = current;
    return [...changed];
  };
}

function isSame(now: FileInfo, before: FileInfo | undefined): boolean {
  if (now.kind !== before?.kind) return false;
  return now.size === before.size && now.mtimeMs === before.mtimeMs && now.mode === before.mode;
}
