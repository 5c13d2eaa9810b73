import type { ExecutionEnv } from "@execenv/core";
import { withAncestors } from "@execenv/core/internal";
import { paths } from "../paths.ts";
import { queryRealPath, throwIfUnreachable } from "./real-path.ts";
import { lastNameIndex, mayBeLink, type Step } from "./steps.ts";

/**
 * How many names of a path are queried in one round trip. The first two rounds query the last names, because most paths
 * have no link among their parents, and one `canonicalPath` proves that. Later rounds query the first names. The counts
 * stay near the 8 calls that the shell engine runs at once.
 */
const LAST_NAMES = [1, 6];
const FIRST_NAMES = 6;

/** Queries several steps of one path in each round trip, and caches which paths are real folders and not links. */
export class StepQueries {
  readonly #env: ExecutionEnv;
  readonly #abortSignal: AbortSignal | undefined;
  readonly #rootFolders: ReadonlySet<string>;
  readonly #realFolders = new Set<string>();
  #rounds = 0;

  /** `rootFolders` are assumed to be real folders. If one has since become a link, `withoutSymlinks` fails the final call. */
  constructor(env: ExecutionEnv, rootFolders: ReadonlySet<string>, abortSignal: AbortSignal | undefined) {
    this.#env = env;
    this.#abortSignal = abortSignal;
    this.#rootFolders = env.supports("withoutSymlinks") ? rootFolders : new Set();
  }

  isFolder(path: string): boolean {
    return this.#realFolders.has(path) || this.#rootFolders.has(path);
  }

  markRealFolder(path: string): void {
    for (const folder of withAncestors(path, paths)) this.#realFolders.add(folder);
  }

  /** Fills in `chain` and `real` of some `steps`, which start at `folder`. `whole` also queries the last step's real path. */
  async query(folder: string, steps: readonly Step[], whole: boolean): Promise<void> {
    const round = this.#rounds++;
    const leaf = lastNameIndex(steps);
    let current = folder;
    const prefixes = steps.slice(0, leaf + 1).map((step, index) => {
      current = paths.anchor(current, step.name);
      return { step, index, path: current };
    });
    const unknown = prefixes.filter(({ step, path }) => mayBeLink(step) && !step.chain && !this.isFolder(path));
    const last = LAST_NAMES[round];
    const chosen =
      last === undefined
        ? unknown.slice(0, FIRST_NAMES)
        : unknown.slice(-last).filter(({ index }) => round > 0 || index === leaf);
    const before = (chosen[0]?.index ?? leaf) - 1;
    const unproven = prefixes.filter(({ step }) => !step.real && (step.mustBeFolder || step.chain === "failed"));
    const wanted = new Set([...unproven.slice(0, FIRST_NAMES), prefixes[before], whole ? prefixes[leaf] : undefined]);

    await Promise.all([
      ...chosen.map(async ({ step, path }) => {
        const chain = await this.#env.canonicalChain(path, this.#abortSignal);
        if (!chain.ok) throwIfUnreachable(chain.error);
        step.chain = chain.ok ? { ...chain.value, start: path } : "failed";
      }),
      ...[...wanted].map(async (prefix) => {
        if (!prefix || prefix.step.real || prefix.step.unfollowed) return;
        prefix.step.real = await this.#realPath(prefix.path, prefix.index < leaf || prefix.step.mustBeFolder === true);
      }),
    ]);
  }

  async #realPath(path: string, asFolder: boolean): Promise<Step["real"]> {
    const real = await queryRealPath(this.#env, asFolder ? paths.anchor(path, ".") : path, this.#abortSignal);
    if (real.path !== undefined) this.markRealFolder(asFolder ? real.path : paths.parent(real.path));
    return real;
  }
}
