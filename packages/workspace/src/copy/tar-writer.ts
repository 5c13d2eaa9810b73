import { unwrap } from "@execenv/core";
import { type ArchiveEntry, type FileEntry, keptSeconds, type LinkEntry } from "../archive/entry.ts";
import { writeArchive } from "../archive/write-archive.ts";
import type { Destination } from "./open-places.ts";
import { deepestFirst, eachOverlapped } from "./overlap.ts";
import { pathIn } from "./place.ts";
import type { Plan } from "./plan.ts";
import { discard, stageFor } from "./stage.ts";
import type { Tally } from "./tally.ts";
import { asArgument, runOver, Tool } from "./tool.ts";
import type { Writer } from "./writer.ts";

/** With exact modes, and as our own user. Unless it is root, BusyBox applies the umask in spite of -p. */
const EXTRACT = ["sh", "-c", "umask 0 && exec tar -xpof -"];

const forEachItem = (command: string): string[] => ["sh", "-c", `for item; do ${command} || exit; done`, "sh"];
const REMOVE_IF_LINK = forEachItem('[ ! -L "$item" ] || rm -f "$item"');
// An item is VALUE/PATH, since xargs may part any two arguments.
const SET_MODE = forEachItem('chmod "${item%%/*}" "./${item#*/}"');
const SET_LINK_TIME = forEachItem('touch -h -d "@${item%%/*}" "./${item#*/}"');

/** Writes through the destination's tar, which only ever sees archives that were made here. */
export class TarWriter implements Writer {
  readonly #place: Destination;
  readonly #plan: Plan;
  readonly #tally: Tally;
  readonly #signal: AbortSignal;
  /** The files that wait under another name, by that name. */
  readonly #staged = new Map<string, { path: string; size: number }>();
  #links: readonly LinkEntry[] = [];
  #unfinishedFile: string | undefined;
  #isWayClear: boolean = false;
  #isFinished: boolean = false;

  constructor(place: Destination, plan: Plan, tally: Tally, signal: AbortSignal) {
    this.#place = place;
    this.#plan = plan;
    this.#tally = tally;
    this.#signal = signal;
  }

  async write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void> {
    await this.#makeWayForFolders();
    this.#isWayClear = true;
    if (this.#plan.newFolders.length + this.#plan.filesAndLinks.length === 0) return;
    let failure: { thrown: unknown } | undefined;
    const links: LinkEntry[] = [];
    try {
      await this.#extract(this.#foldersAndFiles(entries, links, (thrown) => (failure = { thrown })));
    } catch (thrown) {
      this.#isFinished = false;
      if (this.#unfinishedFile !== undefined) await discard(this.#place, [this.#unfinishedFile]);
      // The first failure is the one to report.
      await this.#installStaged({ mayBeCut: true }).catch(() => {});
      throw thrown;
    }
    await this.#installStaged({ mayBeCut: false });
    if (failure) throw failure.thrown;
    await this.#makeLinks(deepestFirst(links));
  }

  async finish(): Promise<void> {
    // A link may still be in a folder's place, and would pass the mode on to its target.
    if (!this.#isWayClear || this.#isFinished) return;
    const folders = deepestFirst(this.#plan.finishedFolders);
    // In an archive of their own: BusyBox makes some links only at the end of one, which changes their folder's time.
    if (this.#place.tar !== "busybox") return folders.length > 0 ? this.#extract(folders) : undefined;

    // BusyBox's tar sets neither a link's time nor the mode of a folder that exists.
    const times = this.#links.map(({ mtimeMs, path }) => `${keptSeconds(mtimeMs)}/${path}`);
    const modes = folders
      .filter(({ changesMode }) => changesMode)
      .map(({ mode, path }) => `${mode.toString(8)}/${path}`);
    await this.#run(SET_LINK_TIME, times);
    if (folders.length > 0) await this.#extract(folders);
    await this.#run(SET_MODE, modes);
  }

  async #makeWayForFolders(): Promise<void> {
    const { closedFolders, newFolders } = this.#plan;
    await this.#run(["chmod", "u+rwx"], closedFolders.map(asArgument));
    await this.#removeReplaced(newFolders);
    // Where a file system ignores case, a link can be in a new folder's way under a name that is not the folder's.
    if (!this.#place.isNew) await this.#run(REMOVE_IF_LINK, newFolders.map(asArgument));
  }

  /** A source that fails between two entries ends the archive properly, so that all that was counted arrives. */
  async *#foldersAndFiles(
    entries: AsyncIterable<FileEntry | LinkEntry>,
    links: LinkEntry[],
    onFailure: (thrown: unknown) => void,
  ): AsyncGenerator<ArchiveEntry> {
    try {
      for (const folder of this.#plan.newFolders) {
        yield folder;
        this.#tally.sent(folder);
      }
      for await (const entry of entries) {
        if (entry.kind === "symlink") {
          links.push(entry);
          continue;
        }
        yield this.#placed(entry);
        this.#unfinishedFile = undefined;
        this.#tally.sent(entry);
      }
      // With nothing left to put in them, the folders can be finished without another run of tar.
      this.#isFinished = links.length + this.#staged.size === 0 && this.#place.tar !== "busybox";
      if (this.#isFinished) yield* deepestFirst(this.#plan.finishedFolders);
    } catch (thrown) {
      onFailure(thrown);
    }
  }

  /**
   * Each tar replaces a file by itself, but has its own way with anything else: some write through a link. And a large
   * file may never arrive whole. So those go under another name first.
   */
  #placed(file: FileEntry): FileEntry {
    const isLarge = !(file.content instanceof Uint8Array);
    const there = this.#plan.replaced.get(file.path);
    if (there === undefined || (there === "file" && !isLarge)) {
      if (isLarge) this.#unfinishedFile = file.path;
      return file;
    }
    const stage = stageFor(file.path);
    this.#staged.set(stage, { path: file.path, size: file.size });
    return { ...file, path: stage };
  }

  async #installStaged({ mayBeCut }: { mayBeCut: boolean }): Promise<void> {
    const { files } = this.#place;
    try {
      await eachOverlapped([...this.#staged], async ([stage, { path, size }]) => {
        const found = mayBeCut ? await files.fileInfo(pathIn(this.#place, stage), this.#signal) : undefined;
        if (found && !(found.ok && found.value.size === size)) return;
        unwrap(await files.renameFile(pathIn(this.#place, stage), pathIn(this.#place, path), this.#signal));
        this.#staged.delete(stage);
      });
    } finally {
      await discard(this.#place, [...this.#staged.keys()]);
    }
  }

  async #makeLinks(links: readonly LinkEntry[]): Promise<void> {
    if (links.length === 0) return;
    await this.#removeReplaced(links);
    await this.#extract(links);
    this.#links = links;
    for (const link of links) this.#tally.sent(link);
  }

  #removeReplaced(entries: readonly ArchiveEntry[]): Promise<void> {
    return this.#run(["rm", "-f"], entries.filter(({ path }) => this.#plan.replaced.has(path)).map(asArgument));
  }

  #extract(entries: AsyncIterable<ArchiveEntry> | Iterable<ArchiveEntry>): Promise<void> {
    return new Tool(this.#place, EXTRACT, writeArchive(entries), this.#signal).succeed("write to");
  }

  async #run(argv: readonly string[], items: readonly string[]): Promise<void> {
    if (items.length > 0) await runOver(this.#place, argv, items, this.#signal).succeed("write to");
  }
}
