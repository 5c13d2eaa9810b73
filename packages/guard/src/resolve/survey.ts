import type { PathRules } from "@execenv/core";
import { lineage } from "../spelling.ts";
import type { Resolver } from "./resolver.ts";
import { leafOf, mayBeLink, type Step } from "./steps.ts";

/**
 * How many of the last names each round asks about. Most paths have a link in no parent, which one `canonicalPath`
 * shows. Later rounds take the first names, and stay near the 8 calls that the shell engine runs at once.
 */
const LAST_NAMES = [1, 6];
const FIRST_NAMES = 6;

/** Asks ahead about the steps of one path, many in a round trip, and remembers which folders are real. */
export class Survey {
  readonly #resolver: Resolver;
  readonly #rules: PathRules;
  readonly #pinned: ReadonlySet<string>;
  readonly #found = new Set<string>();
  #rounds = 0;

  /** `pinned` are the real folders of the roots. If one has become a link, `withoutSymlinks` stops the call. */
  constructor(resolver: Resolver, rules: PathRules, pinned: ReadonlySet<string>) {
    this.#resolver = resolver;
    this.#rules = rules;
    this.#pinned = resolver.hasBackstop ? pinned : new Set();
  }

  isFolder(path: string): boolean {
    return this.#found.has(path) || this.#pinned.has(path);
  }

  noteFolder(path: string): void {
    for (const folder of lineage(path, this.#rules)) this.#found.add(folder);
  }

  /** One round trip. `steps` start at the real `folder`, and `whole` asks for the real path of them all too. */
  async ask(folder: string, steps: readonly Step[], whole: boolean): Promise<void> {
    const round = this.#rounds++;
    const leaf = leafOf(steps);
    let spelling = folder;
    const places = steps.slice(0, leaf + 1).map((step, index) => {
      spelling = this.#rules.anchor(spelling, step.name);
      return { step, index, path: spelling };
    });
    const open = places.filter(({ step, path }) => mayBeLink(step) && !step.chain && !this.isFolder(path));
    const last = LAST_NAMES[round];
    const chosen =
      last === undefined
        ? open.slice(0, FIRST_NAMES)
        : open.slice(-last).filter(({ index }) => round > 0 || index === leaf);
    const before = (chosen[0]?.index ?? leaf) - 1;
    const unproven = places.filter(({ step }) => !step.real && (step.mustBeFolder || step.chain === "failed"));
    const wanted = new Set([...unproven.slice(0, FIRST_NAMES), places[before], whole ? places[leaf] : undefined]);

    await Promise.all([
      ...chosen.map(async ({ step, path }) => {
        const chain = await this.#resolver.chain(path);
        step.chain = chain ? { ...chain, start: path } : "failed";
      }),
      ...[...wanted].map(async (place) => {
        if (!place || place.step.real || place.step.unfollowed) return;
        place.step.real = await this.#realPath(place.path, place.index < leaf || place.step.mustBeFolder === true);
      }),
    ]);
  }

  async #realPath(path: string, asFolder: boolean): Promise<Step["real"]> {
    const real = await this.#resolver.realPath(asFolder ? this.#rules.anchor(path, ".") : path);
    if (real.path !== undefined) this.noteFolder(asFolder ? real.path : this.#rules.parent(real.path));
    return real;
  }
}
