import type { FileInfo, PathRules } from "@execenv/core";
import type { Snapshot } from "./snapshot.ts";

/** How far the target's clock may be from ours before a file that is being written at the start is overlooked. */
const CLOCK_SKEW_MS = 60_000;

/** Tells which paths have changed from one snapshot to the next. */
export class ChangeFinder {
  readonly #rules: PathRules;
  #last: Snapshot;
  /**
   * Where times are whole seconds, a second write of the same size within that second leaves no trace. So such a file
   * is reported once more when the second is surely over. This holds when each is due.
   */
  readonly #unsettled = new Map<string, number>();

  constructor(rules: PathRules, first: Snapshot) {
    this.#rules = rules;
    this.#last = first;
    for (const entry of first.values()) {
      if (Math.abs(Date.now() - entry.mtimeMs) < CLOCK_SKEW_MS) this.#noteWrite(entry);
    }
  }

  next(snapshot: Snapshot): string[] {
    const last = this.#last;
    this.#last = snapshot;
    const changed = new Set<string>();
    for (const [path, due] of this.#unsettled) {
      if (due > performance.now()) continue;
      this.#unsettled.delete(path);
      changed.add(path);
    }
    for (const [path, entry] of snapshot) {
      if (isSame(entry, last.get(path))) continue;
      changed.add(path);
      this.#noteWrite(entry);
    }
    for (const path of last.keys()) {
      if (snapshot.has(path)) continue;
      changed.add(path);
      // Its folder may have been replaced, which looks the same.
      const folder = this.#rules.parent(path);
      if (snapshot.has(folder)) changed.add(folder);
    }
    return [...changed];
  }

  #noteWrite({ path, kind, mtimeMs }: FileInfo): void {
    if (kind !== "directory" && mtimeMs % 1000 === 0) this.#unsettled.set(path, performance.now() + 1000);
  }
}

function isSame(now: FileInfo, then: FileInfo | undefined): boolean {
  return now.kind === then?.kind && now.size === then.size && now.mtimeMs === then.mtimeMs && now.mode === then.mode;
}
