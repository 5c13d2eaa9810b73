import { FileError, unwrap } from "@execenv/core";
import { type ArchiveEntry, type FileEntry, keptMode, type LinkEntry } from "../archive/entry.ts";
import { parentOf } from "../archive/name-checker.ts";
import { OWNER_ACCESS } from "./listed.ts";
import { eachOverlapped, inLevels } from "./overlap.ts";
import { type Place, pathIn } from "./place.ts";
import type { Plan } from "./plan.ts";
import { discard, stageFor } from "./stage.ts";
import type { Tally } from "./tally.ts";
import type { Writer } from "./writer.ts";

/**
 * Writes by file calls, several at a time. Each entry is created anew, by a call that fails if anything is in its
 * place, so none is written through a link, or into a file that has another name outside.
 */
export class CallWriter implements Writer {
  readonly #place: Place;
  readonly #plan: Plan;
  readonly #tally: Tally;
  readonly #signal: AbortSignal;
  /** New folders that have not been made. Nothing is tried in them. */
  readonly #missing: Set<string>;

  constructor(place: Place, plan: Plan, tally: Tally, signal: AbortSignal) {
    this.#place = place;
    this.#plan = plan;
    this.#tally = tally;
    this.#signal = signal;
    this.#missing = new Set(plan.newFolders.map(({ path }) => path));
  }

  async write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void> {
    await eachOverlapped(this.#plan.closedFolders, ({ path, mode }) => this.#setMode(path, mode | OWNER_ACCESS));
    for (const level of inLevels(this.#plan.newFolders)) await eachOverlapped(level, (folder) => this.#add(folder));
    const links: LinkEntry[] = [];
    await eachOverlapped(
      entries,
      async (entry) => (entry.kind === "symlink" ? void links.push(entry) : this.#add(entry)),
      // A stream is valid only until the next entry.
      (entry) => entry.kind === "file" && !(entry.content instanceof Uint8Array),
    );
    for (const level of inLevels(links).reverse()) await eachOverlapped(level, (link) => this.#add(link));
  }

  async finish(): Promise<void> {
    const folders = this.#plan.finishedFolders.filter(
      ({ path, changesMode }) => changesMode && !this.#missing.has(path),
    );
    for (const level of inLevels(folders).reverse()) {
      await eachOverlapped(level, ({ path, mode }) => this.#setMode(path, mode));
    }
  }

  async #add(entry: ArchiveEntry): Promise<void> {
    if (this.#missing.has(parentOf(entry.path))) return;
    const adding = this.#plan.replaced.has(entry.path) ? this.#replace(entry) : this.#create(entry, entry.path);
    if (!(await this.#isAllowed(entry.path, adding))) return;
    this.#missing.delete(entry.path);
    this.#tally.sent(entry);
  }

  async #replace(entry: ArchiveEntry): Promise<void> {
    const { files } = this.#place;
    const path = pathIn(this.#place, entry.path);
    if (entry.kind === "directory") {
      unwrap(await files.remove(path, { force: true, abortSignal: this.#signal }));
      return this.#create(entry, entry.path);
    }
    const stage = stageFor(entry.path);
    try {
      await this.#create(entry, stage);
      unwrap(await files.renameFile(pathIn(this.#place, stage), path, this.#signal));
    } catch (thrown) {
      await discard(this.#place, [stage]);
      throw thrown;
    }
  }

  async #create(entry: ArchiveEntry, relativePath: string): Promise<void> {
    const { files } = this.#place;
    const path = pathIn(this.#place, relativePath);
    const abortSignal = this.#signal;
    if (entry.kind === "symlink") return unwrap(await files.createSymlink(entry.target, path, abortSignal));
    const mode = keptMode(entry.mode);
    if (entry.kind === "directory") {
      unwrap(await files.createDir(path, { recursive: false, abortSignal }));
      return unwrap(await files.setMode(path, mode, abortSignal));
    }

    // The env would report the source's failure as its own.
    let sourceFailure: unknown;
    const { content } = entry;
    const chunks = async function* (): AsyncGenerator<Uint8Array> {
      try {
        yield* content instanceof Uint8Array ? [content] : content;
      } catch (thrown) {
        sourceFailure = thrown;
        throw thrown;
      }
    };
    const written = await files.writeStream(path, chunks(), { mode, exclusive: true, abortSignal });
    if (!written.ok) throw sourceFailure ?? written.error;
  }

  async #setMode(path: string, mode: number): Promise<void> {
    await this.#isAllowed(path, this.#place.files.setMode(pathIn(this.#place, path), mode, this.#signal).then(unwrap));
  }

  /** A rule's refusal is reported, and the copy goes on. Any other failure ends it. */
  async #isAllowed(path: string, change: Promise<void>): Promise<boolean> {
    try {
      await change;
      return true;
    } catch (thrown) {
      if (!(thrown instanceof FileError) || thrown.code !== "policy_denied") throw thrown;
      this.#tally.refused(path, thrown.code, thrown.reason);
      return false;
    }
  }
}
