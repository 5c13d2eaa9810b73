import { unwrap } from "@execenv/core";
import type { FileEntry, FolderEntry, LinkEntry } from "../archive/entry.ts";
import { parentOf } from "../archive/name-checker.ts";
import { type Listed, OWNER_ACCESS } from "./listed.ts";
import { eachOverlapped } from "./overlap.ts";
import { type Place, pathIn } from "./place.ts";
import { stageFor } from "./stage.ts";
import { asArgument, runOver } from "./tool.ts";
import { GRACE_MS } from "./wind-down.ts";

/**
 * Moves all that each given folder holds into its parent. Where there is a perl, that one process does it all. What is
 * left takes one `mv` for each folder, which also reports any failure. A pattern that matches nothing is dropped.
 */
const MOVE_UP = `
perl -e 'for my $stage (@ARGV) {
  opendir(my $entries, $stage) or next;
  rename("$stage/$_", "$stage/../$_") for grep { $_ ne "." && $_ ne ".." } readdir($entries);
}' "$@" 2>/dev/null
move_up() {
  stage=$1
  set -- "$stage"/*; [ -e "$1" ] || [ -L "$1" ] || shift
  set -- "$stage"/.[!.]* "$@"; [ -e "$1" ] || [ -L "$1" ] || shift
  set -- "$stage"/..?* "$@"; [ -e "$1" ] || [ -L "$1" ] || shift
  [ $# = 0 ] || mv -f "$@" "\${stage%/*}/"
}
for folder; do move_up "$folder" || exit; done
rmdir "$@"`;

/** A folder with more entries gets several staging folders, so that the arguments of one `mv` fit on any target. */
const MAX_ARGUMENT_BYTES = 96 * 1024;

interface Staged {
  /** Where it belongs. */
  path: string;
  /** Absent for a link. */
  size: number | undefined;
  /** Whether it needs `renameFile`: each `mv` has its own way with an entry of another kind, and BusyBox's follows a link. */
  movesAlone: boolean;
}

interface Stage {
  path: string;
  /** By their paths in the stage. */
  entries: Map<string, Staged>;
  argumentBytes: number;
}

/**
 * The replacements of files and links, which a tar writes into a hidden folder beside them. A tar removes the old entry
 * before it writes the new one, so a full disk or a lost connection would cost both; a rename leaves one of them whole.
 */
export class StagingFolders {
  readonly #place: Place;
  readonly #signal: AbortSignal;
  #stages: Stage[] = [];
  /** The stage that is being filled, by its parent. */
  readonly #current = new Map<string, Stage>();

  constructor(place: Place, signal: AbortSignal) {
    this.#place = place;
    this.#signal = signal;
  }

  get isEmpty(): boolean {
    return this.#stages.length === 0;
  }

  /** What to put in the archive for an entry that replaces one of the kind `replaced`. */
  *add<Entry extends FileEntry | LinkEntry>(entry: Entry, replaced: Listed["kind"]): Generator<Entry | FolderEntry> {
    const parent = parentOf(entry.path);
    let stage = this.#current.get(parent);
    if (!stage || stage.argumentBytes > MAX_ARGUMENT_BYTES) {
      stage = { path: stageFor(entry.path), entries: new Map(), argumentBytes: 0 };
      this.#current.set(parent, stage);
      this.#stages.push(stage);
      yield { kind: "directory", path: stage.path, mode: OWNER_ACCESS, mtimeMs: entry.mtimeMs };
    }
    const path = `${stage.path}/${entry.path.slice(entry.path.lastIndexOf("/") + 1)}`;
    const size = entry.kind === "file" ? entry.size : undefined;
    const movesAlone = replaced !== entry.kind || (replaced === "symlink" && this.#place.tar === "busybox");
    stage.entries.set(path, { path: entry.path, size, movesAlone });
    // With "./", a NUL and a pointer.
    stage.argumentBytes += Buffer.byteLength(path) + 11;
    yield { ...entry, path };
  }

  /** Puts all in place, once the tar has succeeded. */
  async install(): Promise<void> {
    const all = this.#stages.flatMap(({ entries }) => [...entries]);
    try {
      await eachOverlapped(
        all.filter(([, { movesAlone }]) => movesAlone),
        ([from, { path }]) => this.#rename(from, path),
      );
      await this.#run(["sh", "-c", MOVE_UP, "sh"], this.#signal);
      this.#forget();
    } finally {
      await this.discard();
    }
  }

  /** After a tar that failed, puts in place the files that have arrived whole. */
  async salvage(): Promise<void> {
    const { files } = this.#place;
    try {
      await eachOverlapped(this.#stages, async (stage) => {
        const listed = await files.listDir(pathIn(this.#place, stage.path), this.#signal);
        const arrived = new Map(
          (listed.ok ? listed.value : []).map(({ name, size }) => [`${stage.path}/${name}`, size]),
        );
        for (const [path, { size }] of stage.entries) {
          if (arrived.has(path) && arrived.get(path) === size) continue;
          stage.entries.delete(path);
          if (arrived.has(path)) unwrap(await files.remove(pathIn(this.#place, path), { abortSignal: this.#signal }));
        }
        if (!listed.ok && listed.error.code !== "not_found") throw listed.error;
        if (!listed.ok) this.#stages = this.#stages.filter((other) => other !== stage);
      });
      await this.install();
    } finally {
      await this.discard();
    }
  }

  /** Removes what is still staged, as far as it can, also when the copy's own time is over. */
  async discard(): Promise<void> {
    await this.#run(["rm", "-rf"], AbortSignal.timeout(GRACE_MS)).catch(() => {});
    this.#forget();
  }

  #forget(): void {
    this.#stages = [];
    this.#current.clear();
  }

  async #rename(from: string, to: string): Promise<void> {
    unwrap(await this.#place.files.renameFile(pathIn(this.#place, from), pathIn(this.#place, to), this.#signal));
  }

  async #run(argv: readonly string[], signal: AbortSignal): Promise<void> {
    if (!this.isEmpty) await runOver(this.#place, argv, this.#stages.map(asArgument), signal).succeed("write to");
  }
}
