import { randomBytes } from "node:crypto";
import { stageName } from "@execenv/core/adapter";
import { paths } from "./fs-path.ts";
import { realPathOfPinned } from "./pin.ts";

/** How many unused folders stay registered with the watchdog, so that repeated writes there send it no message. */
const MAX_IDLE_FOLDERS = 16;

/** Registers a path prefix of staging files with the watchdog, replacing the earlier prefix in the same slot. */
type RegisterPrefix = (slot: number, prefix: string) => void;

interface RegisteredFolder {
  readonly slot: number;
  /** How many staging paths in this folder are in use. */
  inUse: number;
}

/**
 * Provides temporary paths where writes and moves prepare their result before renaming it into place. The watchdog
 * deletes these paths if this process dies.
 */
export class StagingPaths {
  readonly #prefix: string = stageName();
  readonly #register: RegisterPrefix;
  /** The registered folders, by path. Their slots are numbered from 0 without gaps, as watchdog.sh requires. */
  readonly #folders: Map<string, RegisteredFolder> = new Map();
  /** The registered folders that have no staging path in use, least recently used first. */
  readonly #idle: Map<string, RegisteredFolder> = new Map();

  constructor(register: RegisterPrefix) {
    this.#register = register;
  }

  /** Calls `work` with an unused path in `folder`. `work` must rename or delete whatever it creates there. */
  async use<T>(folder: string, work: (stagingPath: string) => Promise<T>): Promise<T> {
    const name = realPathOfPinned(folder) ?? folder;
    const registered = this.#folders.get(name) ?? this.#add(name);
    registered.inUse++;
    this.#idle.delete(name);
    try {
      return await work(paths.anchor(folder, this.#prefix + randomBytes(8).toString("hex")));
    } finally {
      if (--registered.inUse === 0) this.#idle.set(name, registered);
    }
  }

  #add(name: string): RegisteredFolder {
    const registered = { slot: this.#freeIdleSlot() ?? this.#folders.size, inUse: 0 };
    this.#folders.set(name, registered);
    this.#register(registered.slot, paths.anchor(name, this.#prefix));
    return registered;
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
