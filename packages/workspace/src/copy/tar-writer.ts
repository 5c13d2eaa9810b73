import { type ArchiveEntry, type FileEntry, keptSeconds, type LinkEntry } from "../archive/entry.ts";
import { writeArchive } from "../archive/write-archive.ts";
import type { Destination } from "./open-places.ts";
import { deepestFirst } from "./overlap.ts";
import type { Plan } from "./plan.ts";
import { discard } from "./stage.ts";
import { StagingFolders } from "./staging-folders.ts";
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
  readonly #staging: StagingFolders;
  #links: readonly LinkEntry[] = [];
  #unfinishedFile: string | undefined;
  #isWayClear: boolean = false;
  #isFinished: boolean = false;

  constructor(place: Destination, plan: Plan, tally: Tally, signal: AbortSignal) {
    this.#place = place;
    this.#plan = plan;
    this.#tally = tally;
    this.#signal = signal;
    this.#staging = new StagingFolders(place, signal);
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
      await this.#staging.salvage().catch(() => {});
      throw thrown;
    }
    await this.#staging.install();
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
    const { closedFolders, newFolders, replaced } = this.#plan;
    await this.#run(["chmod", "u+rwx"], closedFolders.map(asArgument));
    await this.#run(["rm", "-f"], newFolders.filter(({ path }) => replaced.has(path)).map(asArgument));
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
        yield* this.#placed(entry);
        this.#unfinishedFile = undefined;
        this.#tally.sent(entry);
      }
      // With nothing left to put in them, the folders can be finished without another run of tar.
      this.#isFinished = links.length === 0 && this.#staging.isEmpty && this.#place.tar !== "busybox";
      if (this.#isFinished) yield* deepestFirst(this.#plan.finishedFolders);
    } catch (thrown) {
      onFailure(thrown);
    }
  }

  /** What the archive gets for an entry. One that replaces another is staged. */
  #placed(entry: FileEntry | LinkEntry): Iterable<ArchiveEntry> {
    const there = this.#plan.replaced.get(entry.path);
    if (there !== undefined) return this.#staging.add(entry, there);
    if (entry.kind === "file" && !(entry.content instanceof Uint8Array)) this.#unfinishedFile = entry.path;
    return [entry];
  }

  async #makeLinks(links: readonly LinkEntry[]): Promise<void> {
    if (links.length === 0) return;
    try {
      await this.#extract(links.flatMap((link) => [...this.#placed(link)]));
      await this.#staging.install();
    } finally {
      await this.#staging.discard();
    }
    this.#links = links;
    for (const link of links) this.#tally.sent(link);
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
    const tar = new Tool(this.#place, EXTRACT, writeArchive(noteIfEmpty()), this.#signal);
    for await (const _ of tar.output());
    // toybox takes an archive without entries for a damaged one.
    if (tar.exitCode !== 0 && !isEmpty) throw tar.failure("write to");
  }

  async #run(argv: readonly string[], items: readonly string[]): Promise<void> {
    if (items.length > 0) await runOver(this.#place, argv, items, this.#signal).succeed("write to");
  }
}
