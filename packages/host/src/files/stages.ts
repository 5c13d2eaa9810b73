import { randomBytes } from "node:crypto";
import { stageName } from "@execenv/core/adapter";
import { paths } from "./native-path.ts";
import { pathOfPinned } from "./pin.ts";

/** How many folders stay guarded without a stage in them, so that writes to the same few cost no message. */
const MAX_IDLE_FOLDERS = 16;

/** Tells the watchdog that all paths with this prefix are stages. It replaces the prefix that had the same slot. */
type GuardStages = (slot: number, prefix: string) => void;

interface GuardedFolder {
  readonly slot: number;
  /** How many stages are in it. */
  stages: number;
}

/** Names the stages of an env's writes and moves, and has the watchdog remove them if this process dies midway. */
export class Stages {
  readonly #prefix: string = stageName();
  readonly #guard: GuardStages;
  /** Their slots are the numbers from 0, without a gap. */
  readonly #folders: Map<string, GuardedFolder> = new Map();
  /** Those without a stage, the longest unused first. */
  readonly #idle: Map<string, GuardedFolder> = new Map();

  constructor(guard: GuardStages) {
    this.#guard = guard;
  }

  /** Gives `work` a free path in `folder`, at which it must leave nothing. */
  async use<T>(folder: string, work: (stage: string) => Promise<T>): Promise<T> {
    const name = pathOfPinned(folder) ?? folder;
    const guarded = this.#folders.get(name) ?? this.#add(name);
    guarded.stages++;
    this.#idle.delete(name);
    try {
      return await work(paths.anchor(folder, this.#prefix + randomBytes(8).toString("hex")));
    } finally {
      if (--guarded.stages === 0) this.#idle.set(name, guarded);
    }
  }

  #add(name: string): GuardedFolder {
    const guarded = { slot: this.#freeIdleSlot() ?? this.#folders.size, stages: 0 };
    this.#folders.set(name, guarded);
    this.#guard(guarded.slot, paths.anchor(name, this.#prefix));
    return guarded;
  }

  #freeIdleSlot(): number | undefined {
    const [oldest] = this.#idle;
    if (!oldest || this.#idle.size <= MAX_IDLE_FOLDERS) return undefined;
    const [name, { slot }] = oldest;
    this.#idle.delete(name);
    this.#folders.delete(name);
    return slot;
  }
}
