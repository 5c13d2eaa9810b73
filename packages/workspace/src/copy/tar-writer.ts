import { type ArchiveEntry, type FileEntry, keptSeconds, type LinkEntry } from "../archive/entry.ts";
import { parentOf } from "../archive/name-checker.ts";
import { writeArchive } from "../archive/write-archive.ts";
import type { Destination } from "./open-places.ts";
import { deepestFirst } from "./overlap.ts";
import { pathIn } from "./place.ts";
import type { Plan } from "./plan.ts";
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
  readonly #links: LinkEntry[] = [];
  #unfinishedFile: string | undefined;
  #isWayClear: boolean = false;

  constructor(place: Destination, plan: Plan, tally: Tally, signal: AbortSignal) {
    this.#place = place;
    this.#plan = plan;
    this.#tally = tally;
    this.#signal = signal;
  }

  async write(entries: AsyncIterable<FileEntry | LinkEntry>): Promise<void> {
    await this.#makeWay();
    this.#isWayClear = true;
    if (this.#plan.newFolders.length + this.#plan.filesAndLinks.length === 0) return;
    let failure: { thrown: unknown } | undefined;
    try {
      await this.#extract(this.#counted(entries, (thrown) => (failure = { thrown })));
    } catch (thrown) {
      if (this.#unfinishedFile !== undefined) {
        await this.#place.files.remove(pathIn(this.#place, this.#unfinishedFile), { abortSignal: this.#signal });
      }
      throw thrown;
    }
    if (failure) throw failure.thrown;
  }

  async finish(): Promise<void> {
    // A link may still be in a folder's place, and would pass the mode on to its target.
    if (!this.#isWayClear) return;
    const folders = deepestFirst(this.#plan.finishedFolders);
    // Not in the first archive: BusyBox makes some links only at its end, which changes their folder's time.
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

  /** Each tar replaces a file by itself, but has its own way with anything else: some write through a link. */
  async #makeWay(): Promise<void> {
    const { closedFolders, replaced, newFolders } = this.#plan;
    const created = new Set(newFolders.map(({ path }) => path));
    const obstacles = replaced.filter(({ kind, path }) => kind !== "file" || created.has(path));
    await this.#run(["chmod", "u+rwx"], closedFolders.map(asArgument));
    await this.#run(["rm", "-f"], obstacles.map(asArgument));
    if (this.#place.isNew) return;
    // Where a file system ignores case, a link can be in a new folder's way under a name that is not the folder's.
    await this.#run(REMOVE_IF_LINK, newFolders.filter(({ path }) => !created.has(parentOf(path))).map(asArgument));
  }

  /** A source that fails between two entries ends the archive properly, so that all that was counted arrives. */
  async *#counted(
    entries: AsyncIterable<FileEntry | LinkEntry>,
    onFailure: (thrown: unknown) => void,
  ): AsyncGenerator<ArchiveEntry> {
    try {
      for (const folder of this.#plan.newFolders) {
        yield folder;
        this.#tally.sent(folder);
      }
      for await (const entry of entries) {
        if (entry.kind === "symlink") this.#links.push(entry);
        else if (!(entry.content instanceof Uint8Array)) this.#unfinishedFile = entry.path;
        yield entry;
        this.#unfinishedFile = undefined;
        this.#tally.sent(entry);
      }
    } catch (thrown) {
      onFailure(thrown);
    }
  }

  #extract(entries: AsyncIterable<ArchiveEntry> | Iterable<ArchiveEntry>): Promise<void> {
    return new Tool(this.#place, EXTRACT, writeArchive(entries), this.#signal).succeed("write to");
  }

  async #run(argv: readonly string[], items: readonly string[]): Promise<void> {
    if (items.length > 0) await runOver(this.#place, argv, items, this.#signal).succeed("write to");
  }
}
