import type { ExecutionEnv } from "@execenv/core";
import { createSite, type Site } from "../kit/site.ts";

const MADE_AT_ONCE = 32;
const REMOVED_AT_ONCE = 8;

/** The cases' folders below one root. A command for each would be a fifth of a run's work, so they go in batches. */
export class Folders {
  readonly #root: Site;
  #taken = 0;
  #made: Promise<unknown> = Promise.resolve();
  #used: string[] = [];

  constructor(env: ExecutionEnv, root: string) {
    this.#root = createSite(env, root);
  }

  /** An empty folder. */
  async take(): Promise<Site> {
    const index = this.#taken++;
    if (index % MADE_AT_ONCE === 0) {
      const names = Array.from({ length: MADE_AT_ONCE }, (_, offset) => index + offset);
      this.#made = this.#root.sh(`mkdir ${names.join(" ")}`);
    }
    await this.#made;
    return createSite(this.#root.env, this.#root.at(String(index)));
  }

  /** Takes a folder back. What a failed case has left may go on until its folder is gone, so that goes `atOnce`. */
  async giveBack({ dir }: Site, atOnce: boolean): Promise<void> {
    this.#used.push(dir.slice(dir.lastIndexOf("/") + 1));
    if (!atOnce && this.#used.length < REMOVED_AT_ONCE) return;
    const names = this.#used.splice(0).join(" ");
    await this.#root.sh(`chmod -R u+rwx ${names}; rm -rf ${names}`);
  }
}
