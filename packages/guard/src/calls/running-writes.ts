import type { FileInfo } from "@execenv/core";
import { Slots } from "@execenv/core/adapter";
import { paths, rebase } from "../paths.ts";

/** A directory entry that exists or is being created. */
export type Entry = Pick<FileInfo, "path" | "kind">;

/**
 * Stops a guard's own writes from changing a folder between the check of its content and its rename. A rename holds
 * `lock`, so new writes wait for it. It does not wait for running writes, which may be endless streams: their files are
 * checked as if they already existed.
 */
export class RunningWrites {
  /** For each running write, every path at which its file may appear. */
  readonly #running = new Set<Entry[]>();
  readonly lock: Slots = new Slots(1);

  /** Runs a call that creates `entry`. */
  async create<T>(entry: Entry, abortSignal: AbortSignal | undefined, act: () => Promise<T>): Promise<T> {
    const own = [entry];
    try {
      await this.lock.run(() => this.#running.add(own), abortSignal);
      return await act();
    } finally {
      this.#running.delete(own);
    }
  }

  /** The entries that are being created at or below a path. */
  below(path: string): Entry[] {
    return [...this.#running].flat().filter((entry) => paths.contains(path, entry.path));
  }

  /** A running write moves with its renamed folder only if it has opened that folder already, so both paths count. */
  recordRename(from: string, to: string): void {
    for (const entries of this.#running) {
      for (const { path, kind } of entries.filter((entry) => paths.contains(from, entry.path))) {
        const moved = rebase(path, from, to);
        if (!entries.some((entry) => entry.path === moved)) entries.push({ path: moved, kind });
      }
    }
  }
}
