import { Budget } from "../budget.ts";
import { listSource } from "../copy/list-source.ts";
import type { Listed } from "../copy/listed.ts";
import { eachOverlapped, inLevels } from "../copy/overlap.ts";
import { type Place, pathIn } from "../copy/place.ts";
import { GRACE_MS } from "../copy/wind-down.ts";

/** The bits that an entry's owner needs, by its kind. */
type Access = Partial<Record<Listed["kind"], number>>;

/** Entries that their owner has closed, opened for a while. */
export class OpenedEntries {
  readonly #place: Place;
  readonly #access: Access;
  /** As they were. */
  readonly #opened: Map<string, Listed> = new Map();

  constructor(place: Place, access: Access) {
    this.#place = place;
    this.#access = access;
  }

  /** The entries, with the modes that they had. What is still closed or left out is recorded in `budget`. */
  async list(exclude: readonly string[], budget: Budget): Promise<Listed[]> {
    for (;;) {
      using attempt = new Budget({ abortSignal: budget.signal, maxEntries: budget.entriesLeft });
      const entries = await listSource(this.#place, { exclude }, attempt);
      const closed = entries.filter((entry) => this.#opening(entry) !== entry.mode && !this.#opened.has(entry.path));
      // One that is another user's stays closed, which shows when it is used.
      await eachOverlapped(closed, (entry) => {
        this.#opened.set(entry.path, entry);
        return this.#setMode(entry, this.#opening(entry), budget.signal);
      });
      // A folder may have hidden others.
      if (closed.some(({ kind }) => kind === "directory")) continue;
      const { ranOut, unreadable } = attempt.coverage();
      if (ranOut) budget.runOut(ranOut);
      for (const { relativePath, code } of unreadable) budget.skip(relativePath, code);
      return entries.map((entry) => this.#opened.get(entry.path) ?? entry);
    }
  }

  /** Also after an abort. */
  async close(): Promise<void> {
    for (const level of inLevels([...this.#opened.values()]).reverse()) {
      await eachOverlapped(level, (entry) => this.#setMode(entry, entry.mode, AbortSignal.timeout(GRACE_MS)));
    }
  }

  #opening({ kind, mode }: Listed): number {
    return mode | (this.#access[kind] ?? 0);
  }

  #setMode({ path }: Listed, mode: number, abortSignal: AbortSignal): Promise<unknown> {
    return this.#place.env.setMode(pathIn(this.#place, path), mode, abortSignal);
  }
}
