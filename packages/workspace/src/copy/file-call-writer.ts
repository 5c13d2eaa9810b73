import { FileError, unwrap } from "@execenv/core";
import { type ArchiveEntry, archivedMode, type FileEntry, type LinkEntry } from "../archive/entry.ts";
import { parentOf } from "../archive/name-checker.ts";
import { forEachConcurrently, groupByDepth } from "./concurrency.ts";
import type { CopyStats } from "./copy-stats.ts";
import { absolutePathOf, type Endpoint } from "./endpoint.ts";
import { OWNER_ACCESS } from "./listed-entry.ts";
import type { Plan } from "./plan.ts";
import { removeLeftovers, stagingPathFor } from "./staging-path.ts";
import type { Writer } from "./writer.ts";

/**
 * Writes entries with concurrent file calls, for a destination without tar. Every entry is created exclusively (the
 * call fails if the path exists), so nothing is written through a symbolic link or into a hard-linked file.
 */
export class FileCallWriter implements Writer {
  readonly #endpoint: Endpoint;
  readonly #plan: Plan;
  readonly #stats: CopyStats;
  readonly #signal: AbortSignal;
  /** New folders that were not created yet, or were denied. Entries in them are skipped. */
  readonly #uncreatedFolders: Set<string>;

  constructor(endpoint: Endpoint, plan: Plan, stats: CopyStats, signal: AbortSignal) {
    this.#endpoint = endpoint;
    this.#plan = plan;
    this.#stats = stats;
    this.#signal = signal;
    this.#uncreatedFolders = new Set(plan.newFolders.map(({ path }) => path));
  }

  async write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void> {
    await forEachConcurrently(this.#plan.unwritableFolders, ({ path, mode }) =>
      this.#setMode(path, mode | OWNER_ACCESS),
    );
    for (const level of groupByDepth(this.#plan.newFolders))
      await forEachConcurrently(level, (folder) => this.#add(folder));
    const links: LinkEntry[] = [];
    await forEachConcurrently(
      entries,
      async (entry) => (entry.kind === "symlink" ? void links.push(entry) : this.#add(entry)),
      // Finish a streamed file before requesting the next entry, which invalidates the stream.
      (entry) => entry.kind === "file" && !(entry.content instanceof Uint8Array),
    );
    for (const level of groupByDepth(links).reverse()) await forEachConcurrently(level, (link) => this.#add(link));
  }

  async finish(): Promise<void> {
    const folders = this.#plan.foldersToFinish.filter(
      ({ path, changesMode }) => changesMode && !this.#uncreatedFolders.has(path),
    );
    for (const level of groupByDepth(folders).reverse()) {
      await forEachConcurrently(level, ({ path, mode }) => this.#setMode(path, mode));
    }
  }

  async #add(entry: ArchiveEntry): Promise<void> {
    if (this.#uncreatedFolders.has(parentOf(entry.path))) return;
    const adding = this.#plan.replaced.has(entry.path) ? this.#replace(entry) : this.#create(entry, entry.path);
    if (!(await this.#succeedsUnlessDenied(entry.path, adding))) return;
    this.#uncreatedFolders.delete(entry.path);
    this.#stats.recordSent(entry);
  }

  async #replace(entry: ArchiveEntry): Promise<void> {
    const { files } = this.#endpoint;
    const path = absolutePathOf(this.#endpoint, entry.path);
    if (entry.kind === "directory") {
      unwrap(await files.remove(path, { force: true, abortSignal: this.#signal }));
      return this.#create(entry, entry.path);
    }
    const stagingPath = stagingPathFor(entry.path);
    try {
      await this.#create(entry, stagingPath);
      unwrap(await files.renameFile(absolutePathOf(this.#endpoint, stagingPath), path, this.#signal));
    } catch (thrown) {
      await removeLeftovers(this.#endpoint, [stagingPath]);
      throw thrown;
    }
  }

  async #create(entry: ArchiveEntry, relativePath: string): Promise<void> {
    const { files } = this.#endpoint;
    const path = absolutePathOf(this.#endpoint, relativePath);
    const abortSignal = this.#signal;
    if (entry.kind === "symlink") return unwrap(await files.createSymlink(entry.target, path, abortSignal));
    const mode = archivedMode(entry.mode);
    if (entry.kind === "directory") {
      unwrap(await files.createDir(path, { recursive: false, abortSignal }));
      return unwrap(await files.setMode(path, mode, abortSignal));
    }

    // Keep the source's error, because writeStream would report it as a failure of the destination.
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
    await this.#succeedsUnlessDenied(
      path,
      this.#endpoint.files.setMode(absolutePathOf(this.#endpoint, path), mode, this.#signal).then(unwrap),
    );
  }

  /** Awaits a change. If a guard denies it, records that and returns false. Any other failure is thrown. */
  async #succeedsUnlessDenied(path: string, change: Promise<void>): Promise<boolean> {
    try {
      await change;
      return true;
    } catch (thrown) {
      if (!(thrown instanceof FileError) || thrown.code !== "policy_denied") throw thrown;
      this.#stats.recordUnwritten(path, thrown.code, thrown.reason);
      return false;
    }
  }
}
