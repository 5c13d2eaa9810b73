import { type ArchiveEntry, archivedSeconds, type FileEntry, type LinkEntry } from "../archive/entry.ts";
import { writeArchive } from "../archive/write-archive.ts";
import { deepestFirst } from "./concurrency.ts";
import type { CopyStats } from "./copy-stats.ts";
import type { Destination } from "./open-endpoints.ts";
import type { Plan } from "./plan.ts";
import { StagingFolders } from "./staging-folders.ts";
import { removeLeftovers } from "./staging-path.ts";
import { asArgument, runWithXargs, TargetProgram } from "./target-program.ts";
import type { Writer } from "./writer.ts";

/** Extracts with exact modes, owned by the current user. Without root, BusyBox ignores -p and needs `umask 0`. */
const EXTRACT = ["sh", "-c", "umask 0 && exec tar -xpof -"];

const forEachItem = (command: string): string[] => ["sh", "-c", `for item; do ${command} || exit; done`, "sh"];
const REMOVE_IF_LINK = forEachItem('[ ! -L "$item" ] || rm -f "$item"');
// Each item is one VALUE/PATH argument, because xargs could split a pair of arguments across two runs.
const SET_MODE = forEachItem('chmod "${item%%/*}" "./${item#*/}"');
const SET_LINK_TIME = forEachItem('touch -h -d "@${item%%/*}" "./${item#*/}"');

/** Writes entries with the destination's tar. It only receives archives that we built, never the source's own. */
export class TarWriter implements Writer {
  readonly #endpoint: Destination;
  readonly #plan: Plan;
  readonly #stats: CopyStats;
  readonly #signal: AbortSignal;
  readonly #staging: StagingFolders;
  #links: readonly LinkEntry[] = [];
  #unfinishedFile: string | undefined;
  #areFolderPathsFree: boolean = false;
  #areFoldersFinished: boolean = false;

  constructor(endpoint: Destination, plan: Plan, stats: CopyStats, signal: AbortSignal) {
    this.#endpoint = endpoint;
    this.#plan = plan;
    this.#stats = stats;
    this.#signal = signal;
    this.#staging = new StagingFolders(endpoint, signal);
  }

  async write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void> {
    await this.#prepareFolders();
    this.#areFolderPathsFree = true;
    if (this.#plan.newFolders.length + this.#plan.filesAndLinks.length === 0) return;
    let failure: { thrown: unknown } | undefined;
    const links: LinkEntry[] = [];
    try {
      await this.#extract(this.#foldersAndFiles(entries, links, (thrown) => (failure = { thrown })));
    } catch (thrown) {
      this.#areFoldersFinished = false;
      if (this.#unfinishedFile !== undefined) await removeLeftovers(this.#endpoint, [this.#unfinishedFile]);
      // Ignore a clean-up failure, so that the original error is reported.
      await this.#staging.installCompleteFiles().catch(() => {});
      throw thrown;
    }
    await this.#staging.install();
    if (failure) throw failure.thrown;
    await this.#makeLinks(deepestFirst(links));
  }

  async finish(): Promise<void> {
    // If a link is still at a folder's path, setting the folder's mode would change the link's target.
    if (!this.#areFolderPathsFree || this.#areFoldersFinished) return;
    const folders = deepestFirst(this.#plan.foldersToFinish);
    // Folders get a separate archive: BusyBox creates some links at an archive's end, which changes the folder's time.
    if (this.#endpoint.tar !== "busybox") return folders.length > 0 ? this.#extract(folders) : undefined;

    // BusyBox's tar sets neither a link's time nor the mode of a folder that exists.
    const times = this.#links.map(({ mtimeMs, path }) => `${archivedSeconds(mtimeMs)}/${path}`);
    const modes = folders
      .filter(({ changesMode }) => changesMode)
      .map(({ mode, path }) => `${mode.toString(8)}/${path}`);
    await this.#run(SET_LINK_TIME, times);
    if (folders.length > 0) await this.#extract(folders);
    await this.#run(SET_MODE, modes);
  }

  async #prepareFolders(): Promise<void> {
    const { unwritableFolders, newFolders, replaced } = this.#plan;
    await this.#run(["chmod", "u+rwx"], unwritableFolders.map(asArgument));
    await this.#run(["rm", "-f"], newFolders.filter(({ path }) => replaced.has(path)).map(asArgument));
    // On a case-insensitive file system, a link whose name differs only in case can be at a new folder's path.
    if (!this.#endpoint.isNew) await this.#run(REMOVE_IF_LINK, newFolders.map(asArgument));
  }

  /** If the source fails between two entries, the archive still ends validly, so every counted entry is extracted. */
  async *#foldersAndFiles(
    entries: AsyncIterable<FileEntry | LinkEntry>,
    links: LinkEntry[],
    onFailure: (thrown: unknown) => void,
  ): AsyncGenerator<ArchiveEntry> {
    try {
      for (const folder of this.#plan.newFolders) {
        yield folder;
        this.#stats.recordSent(folder);
      }
      for await (const entry of entries) {
        if (entry.kind === "symlink") {
          links.push(entry);
          continue;
        }
        yield* this.#archiveEntriesFor(entry);
        this.#unfinishedFile = undefined;
        this.#stats.recordSent(entry);
      }
      // If no links or staged files remain, set the folders' modes and times in this archive, which saves a run of tar.
      this.#areFoldersFinished = links.length === 0 && this.#staging.isEmpty && this.#endpoint.tar !== "busybox";
      if (this.#areFoldersFinished) yield* deepestFirst(this.#plan.foldersToFinish);
    } catch (thrown) {
      onFailure(thrown);
    }
  }

  /** The archive entries for a file or link. If it replaces an existing entry, it goes to a staging folder. */
  #archiveEntriesFor(entry: FileEntry | LinkEntry): Iterable<ArchiveEntry> {
    const existingEntry = this.#plan.replaced.get(entry.path);
    if (existingEntry !== undefined) return this.#staging.add(entry, existingEntry);
    if (entry.kind === "file" && !(entry.content instanceof Uint8Array)) this.#unfinishedFile = entry.path;
    return [entry];
  }

  async #makeLinks(links: readonly LinkEntry[]): Promise<void> {
    if (links.length === 0) return;
    try {
      await this.#extract(links.flatMap((link) => [...this.#archiveEntriesFor(link)]));
      await this.#staging.install();
    } finally {
      await this.#staging.removeLeftovers();
    }
    this.#links = links;
    for (const link of links) this.#stats.recordSent(link);
  }

  async #extract(entries: AsyncIterable<ArchiveEntry> | Iterable<ArchiveEntry>): Promise<void> {
    let isEmpty = false;
    async function* noteIfEmpty(): AsyncGenerator<ArchiveEntry> {
      let count = 0;
      for await (const entry of entries) {
        count++;
        yield entry;
      }
      isEmpty = count === 0;
    }
    const tar = new TargetProgram(this.#endpoint, EXTRACT, writeArchive(noteIfEmpty()), this.#signal);
    for await (const _ of tar.output());
    // toybox's tar fails on an empty archive, which is not an error for us.
    if (tar.exitCode !== 0 && !isEmpty) throw tar.failure("write to");
  }

  async #run(argv: readonly string[], items: readonly string[]): Promise<void> {
    if (items.length > 0) await runWithXargs(this.#endpoint, argv, items, this.#signal).waitForSuccess("write to");
  }
}
