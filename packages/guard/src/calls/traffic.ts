import type { FileInfo, PathRules } from "@execenv/core";
import { untilAborted } from "@execenv/core/adapter";
import { rebase } from "../spelling.ts";

/** Something in a tree, or about to be. */
export type Entry = Pick<FileInfo, "path" | "kind">;

/**
 * Keeps a guard's own calls from changing a tree between its inspection and its rename. Renames take turns,
 * and new writes wait for them. They do not wait for a write, which may be an endless stream, but count its file.
 */
export class Traffic {
  /** For each write, every place where its file may appear. */
  readonly #underWay = new Set<Entry[]>();
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** Runs a call that creates `entry`. */
  async create<T>(entry: Entry, abortSignal: AbortSignal | undefined, act: () => Promise<T>): Promise<T> {
    const own = [entry];
    try {
      await this.inTurn(abortSignal, async () => this.#underWay.add(own));
      return await act();
    } finally {
      this.#underWay.delete(own);
    }
  }

  /** Runs `work` once the earlier turns have ended. */
  inTurn<T>(abortSignal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    const earlier = this.#lastTurn;
    const turn = untilAborted(earlier, abortSignal).then(work);
    this.#lastTurn = Promise.allSettled([earlier, turn]).then(() => {});
    return turn;
  }

  /** What is being created at or below a path. */
  below(path: string, rules: PathRules): Entry[] {
    return [...this.#underWay].flat().filter((entry) => rules.contains(path, entry.path));
  }

  /** A write holds its folder open, and so goes where that goes. It may also not have opened it yet. */
  noteRename(from: string, to: string, rules: PathRules): void {
    for (const places of this.#underWay) {
      for (const { path, kind } of places.filter((entry) => rules.contains(from, entry.path))) {
        const moved = rebase(path, from, to, rules);
        if (!places.some((entry) => entry.path === moved)) places.push({ path: moved, kind });
      }
    }
  }
}
