import { randomBytes } from "node:crypto";
import { readlinkSync } from "node:fs";
import { decodeName, stageName } from "@execenv/core/adapter";
import { paths } from "./native-path.ts";

/** How many folders stay guarded without a stage in them, so that writes to the same few cost no message. */
const MAX_IDLE_FOLDERS = 16;

/** Names the stages of an env's writes and moves, and has the watchdog remove them if this process dies midway. */
export class Stages {
  readonly #prefix: string = stageName();
  readonly #guard: (prefixes: string[]) => void;
  /** The number of stages in each folder that the watchdog knows. */
  readonly #folders: Map<string, number> = new Map();

  /** `guard` gets the starts of all the paths at which there may be a stage. */
  constructor(guard: (prefixes: string[]) => void) {
    this.#guard = guard;
  }

  /** Gives `work` a free path in `folder`, at which it must leave nothing. */
  async use<T>(folder: string, work: (stage: string) => Promise<T>): Promise<T> {
    const guarded = lastingName(folder);
    const count = this.#folders.get(guarded);
    if (count === undefined) this.#forgetIdle();
    this.#folders.set(guarded, (count ?? 0) + 1);
    try {
      if (count === undefined) this.#guard([...this.#folders.keys()].map((each) => paths.anchor(each, this.#prefix)));
      return await work(paths.anchor(folder, this.#prefix + randomBytes(4).toString("hex")));
    } finally {
      this.#folders.set(guarded, (this.#folders.get(guarded) ?? 1) - 1);
    }
  }

  #forgetIdle(): void {
    const idle = [...this.#folders].filter(([, count]) => count === 0);
    for (const [folder] of idle.slice(0, -MAX_IDLE_FOLDERS)) this.#folders.delete(folder);
  }
}

/** A pinned folder is named by a descriptor, which ends with this process. */
function lastingName(folder: string): string {
  try {
    return /^\/proc\/self\/fd\/\d+$/.test(folder) ? decodeName(readlinkSync(folder, "buffer")) : folder;
  } catch {
    return folder;
  }
}
