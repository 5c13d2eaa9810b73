import type { PathRules } from "@execenv/core";
import { STAGE_PREFIX, show } from "@execenv/core/adapter";
import { keyOf, lineage } from "../spelling.ts";
import { Denial } from "../verdict.ts";
import { looseNames, type Pattern } from "./pattern.ts";

interface Root {
  /** As the policy spells it. A temporary path has none. */
  rule: string | undefined;
}

/** A policy whose paths have been found on the target. It judges folded, absolute paths, and does no I/O. */
export class Rulebook {
  readonly rules: PathRules;
  readonly deny: Pattern[] = [];
  readonly readOnly: Pattern[] = [];
  /** Names that are denied wherever they stand, so that no walk need enter them. */
  readonly deniedNames: string[] = [];
  /** The real folders down to each root. */
  readonly pinned = new Set<string>();
  readonly #confined: boolean;
  readonly #roots = new Map<string, Root>();
  readonly #passable = new Set<string>();
  /** Below a mapped drive or a short name, places are spelled one way until the target gives their real path. */
  readonly #rootSpellings: string[] = [];
  /** The places that decide what a rule's path means, by their loose names. */
  readonly #ways = new Map<string, { names: string[]; rule: string }>();
  /** The folders in which a `deny` or `readOnly` rule's path is looked up, and that rule. */
  readonly #searched = new Map<string, string>();

  constructor(rules: PathRules, confined: boolean) {
    this.rules = rules;
    this.#confined = confined;
  }

  addRoot(landing: string, rule: string | undefined): void {
    this.#roots.set(keyOf(landing, this.rules), { rule });
  }

  addRootSpelling(path: string): void {
    this.#rootSpellings.push(path);
  }

  /** Lets paths go through places outside the roots, though not end there. */
  addPassage(places: readonly string[]): void {
    for (const place of places) this.#passable.add(keyOf(place, this.rules));
  }

  addWay(places: readonly string[], rule: string): void {
    for (const place of places) {
      const names = looseNames(place, this.rules);
      this.#ways.set(names.join("/"), { names, rule });
    }
  }

  addSearched(places: readonly string[], rule: string): void {
    for (const place of places) this.#searched.set(looseNames(this.rules.parent(place), this.rules).join("/"), rule);
  }

  rootOf(path: string): Root | undefined {
    if (!this.#confined) return { rule: undefined };
    const keys = lineage(path, this.rules).map((folder) => keyOf(folder, this.rules));
    return keys.map((key) => this.#roots.get(key)).find(Boolean);
  }

  isDenied(path: string): boolean {
    return this.#covering(this.deny, path) !== undefined;
  }

  requireNotDenied(path: string): void {
    const rule = this.#covering(this.deny, path);
    if (rule !== undefined) throw new Denial("denied", path, `The rule ${show(rule)} denies it.`, rule);
  }

  requireNotReadOnly(path: string): void {
    const rule = this.#covering(this.readOnly, path);
    if (rule !== undefined) throw new Denial("read_only", path, `The rule ${show(rule)} makes it read-only.`, rule);
  }

  /** A write or a move ends by giving its staging entry the final name, whatever has been put in that entry's place. */
  requireNoStage(path: string): void {
    if (!looseNames(path, this.rules).some((name) => name.startsWith(STAGE_PREFIX))) return;
    throw new Denial("holds_rule", path, `Names that start with ${show(STAGE_PREFIX)} belong to writes under way.`);
  }

  requireInside(path: string): void {
    if (!this.rootOf(path)) throw new Denial("outside_roots", path, "It leads outside the policy's roots.");
  }

  /** A path may not even pass elsewhere, or its outcome would tell what exists there. */
  requirePassable(path: string): void {
    this.requireNotDenied(path);
    if (this.#passable.has(keyOf(path, this.rules))) return;
    if (!this.#rootSpellings.some((root) => this.rules.contains(root, path))) this.requireInside(path);
  }

  /** Removing or replacing a root changes the folder that holds it. */
  requireNotRoot(path: string): void {
    const rule = this.#roots.get(keyOf(path, this.rules))?.rule;
    if (rule === undefined || this.rootOf(this.rules.parent(path))) return;
    throw new Denial("holds_rule", path, `It is the root ${show(rule)} itself.`, rule);
  }

  /** A link that comes or goes at such a place changes what a rule's path means, for later guards too. */
  requireOffTheWay(path: string): void {
    const rule = this.#ways.get(looseNames(path, this.rules).join("/"))?.rule;
    if (rule !== undefined) throw leadsThrough(path, rule);
  }

  /** Once such a folder is closed, a later guard could not find where the rule's path leads. */
  requireMayClose(path: string): void {
    const rule = this.#searched.get(looseNames(path, this.rules).join("/"));
    if (rule === undefined) return;
    throw new Denial("holds_rule", path, `The rule ${show(rule)} leads through it, so it must stay open.`, rule);
  }

  /** A link by a name in the middle of a pattern would show any folder's files under the protected name. */
  requireNoPatternThrough(path: string): void {
    const names = looseNames(path, this.rules);
    const pattern = [...this.deny, ...this.readOnly].find((each) => each.passesThrough(names));
    if (pattern) throw leadsThrough(path, pattern.rule);
  }

  /** Whether any rule could bear on what is below a path. */
  reachesBelow(path: string): boolean {
    const names = looseNames(path, this.rules);
    return (
      [...this.deny, ...this.readOnly].some((pattern) => pattern.reachesBelow(names)) ||
      [...this.#ways.values()].some((way) => names.every((name, index) => name === way.names[index]))
    );
  }

  #covering(patterns: readonly Pattern[], path: string): string | undefined {
    if (patterns.length === 0) return undefined;
    const names = looseNames(path, this.rules);
    return patterns.find((pattern) => pattern.covers(names))?.rule;
  }
}

function leadsThrough(path: string, rule: string): Denial {
  return new Denial("holds_rule", path, `A link there decides what the rule ${show(rule)} covers.`, rule);
}
