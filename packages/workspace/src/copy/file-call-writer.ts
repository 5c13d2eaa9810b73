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
export function createFileCallWriter(to: Endpoint, plan: Plan, stats: CopyStats, abortSignal: AbortSignal): Writer {
  const { files } = to;
  /** New folders that were not created yet, or were denied. Entries in them are skipped. */
  const uncreatedFolders = new Set(plan.newFolders.map(({ path }) => path));

  async function write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void> {
    await forEachConcurrently(plan.unwritableFolders, ({ path, mode }) => setMode(path, mode | OWNER_ACCESS));
    for (const level of groupByDepth(plan.newFolders)) await forEachConcurrently(level, (folder) => add(folder));
    const links: LinkEntry[] = [];
    await forEachConcurrently(
      entries,
      async (entry) => (entry.kind === "symlink" ? void links.push(entry) : add(entry)),
      // Finish a streamed file before requesting the next entry, which invalidates the stream.
      (entry) => entry.kind === "file" && !(entry.content instanceof Uint8Array),
    );
    for (const level of groupByDepth(links).reverse()) await forEachConcurrently(level, (link) => add(link));
  }

  async function finish(): Promise<void> {
    const folders = plan.foldersToFinish.filter(({ path, changesMode }) => changesMode && !uncreatedFolders.has(path));
    for (const level of groupByDepth(folders).reverse()) {
      await forEachConcurrently(level, ({ path, mode }) => setMode(path, mode));
    }
  }

  async function add(entry: ArchiveEntry): Promise<void> {
    if (uncreatedFolders.has(parentOf(entry.path))) return;
    const adding = plan.replaced.has(entry.path) ? replace(entry) : create(entry, entry.path);
    if (!(await succeedsUnlessDenied(entry.path, adding))) return;
    uncreatedFolders.delete(entry.path);
    stats.recordSent(entry);
  }

  async function replace(entry: ArchiveEntry): Promise<void> {
    const path = absolutePathOf(to, entry.path);
    if (entry.kind === "directory") {
      unwrap(await files.remove(path, { force: true, abortSignal }));
      return create(entry, entry.path);
    }
    const stagingPath = stagingPathFor(entry.path);
    try {
      await create(entry, stagingPath);
      unwrap(await files.renameFile(absolutePathOf(to, stagingPath), path, abortSignal));
    } catch (thrown) {
      await removeLeftovers(to, [stagingPath]);
      throw thrown;
    }
  }

  async function create(entry: ArchiveEntry, relativePath: string): Promise<void> {
    const path = absolutePathOf(to, relativePath);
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

  async function setMode(path: string, mode: number): Promise<void> {
    await succeedsUnlessDenied(path, files.setMode(absolutePathOf(to, path), mode, abortSignal).then(unwrap));
  }

  /** Awaits a change. If a guard denies it, records that and returns false. Any other failure is thrown. */
  async function succeedsUnlessDenied(path: string, change: Promise<void>): Promise<boolean> {
    try {
      await change;
      return true;
    } catch (thrown) {
      if (!(thrown instanceof FileError) || thrown.code !== "policy_denied") throw thrown;
      stats.recordUnwritten(path, thrown.code, thrown.reason);
      return false;
    }
  }

  return { write, finish };
}
