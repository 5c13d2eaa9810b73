import { STAGE_PREFIX, show } from "@execenv/core/adapter";
import { withAncestors } from "@execenv/core/internal";
import { paths } from "../paths.ts";
import { Denial } from "../verdict.ts";
import { caseFoldedNames, type Pattern } from "./pattern.ts";

interface Root {
  /** The root as written in the policy. A temporary path has no rule. */
  rule: string | undefined;
}

/** A policy whose paths have been resolved on the target. It checks normalised absolute paths, and does no I/O. */
export class ResolvedPolicy {
  readonly deny: Pattern[] = [];
  readonly readOnly: Pattern[] = [];
  /** Names that are denied in every folder, so that a walk can skip them. */
  readonly deniedNames: string[] = [];
  /** The real path of each root, and of each folder above it. */
  readonly rootFolders = new Set<string>();
  readonly #hasRoots: boolean;
  readonly #roots = new Map<string, Root>();
  readonly #passable = new Set<string>();
  /** The paths through which each root and rule was resolved. A new link at one of them would redirect that rule. */
  readonly #rulePaths = new Map<string, { names: string[]; rule: string }>();
  /** The folders that must stay enterable for a `deny` or `readOnly` rule to be resolved, each with that rule. */
  readonly #ruleFolders = new Map<string, string>();

  constructor(hasRoots: boolean) {
    this.#hasRoots = hasRoots;
  }

  addRoot(landing: string, rule: string | undefined): void {
    this.#roots.set(landing, { rule });
  }

  /** Lets paths pass through these folders outside the roots, though not end there. */
  allowPassingThrough(visited: readonly string[]): void {
    for (const path of visited) this.#passable.add(path);
  }

  addRulePaths(visited: readonly string[], rule: string): void {
    for (const path of visited) {
      const names = caseFoldedNames(path);
      this.#rulePaths.set(names.join("/"), { names, rule });
    }
  }

  addRuleFolders(visited: readonly string[], rule: string): void {
    for (const path of visited) this.#ruleFolders.set(caseFoldedNames(paths.parent(path)).join("/"), rule);
  }

  rootOf(path: string): Root | undefined {
    if (!this.#hasRoots) return { rule: undefined };
    const root = withAncestors(path, paths).find((folder) => this.#roots.has(folder));
    return root === undefined ? undefined : this.#roots.get(root);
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

  /** Denies the temporary names of running writes. A file put there would be renamed into place, bypassing the rules. */
  requireNoTemporaryName(path: string): void {
    if (!caseFoldedNames(path).some((name) => name.startsWith(STAGE_PREFIX))) return;
    const message = `Names that start with ${show(STAGE_PREFIX)} are reserved for running writes.`;
    throw new Denial("holds_rule", path, message);
  }

  requireInside(path: string): void {
    if (!this.rootOf(path)) throw new Denial("outside_roots", path, "It leads outside the policy's roots.");
  }

  /** Throws unless a path may pass through here. Passing outside the roots would reveal what exists there. */
  requirePassable(path: string): void {
    this.requireNotDenied(path);
    if (!this.#passable.has(path)) this.requireInside(path);
  }

  /** Throws for a root itself, since removing or replacing it would change its parent, which is outside the roots. */
  requireNotRoot(path: string): void {
    const rule = this.#roots.get(path)?.rule;
    if (rule === undefined || this.rootOf(paths.parent(path))) return;
    throw new Denial("holds_rule", path, `It is the root ${show(rule)} itself.`, rule);
  }

  /** Throws if creating or removing a link here would change what a root or rule resolves to, for later guards too. */
  requireNotOnRulePath(path: string): void {
    const rule = this.#rulePaths.get(caseFoldedNames(path).join("/"))?.rule;
    if (rule !== undefined) throw linkWouldBypass(path, rule);
  }

  /** Throws if this folder must stay enterable, because a later guard could otherwise not resolve one of the rules. */
  requireNotRuleFolder(path: string): void {
    const rule = this.#ruleFolders.get(caseFoldedNames(path).join("/"));
    if (rule === undefined) return;
    throw new Denial("holds_rule", path, `The rule ${show(rule)} leads through it, so it must stay enterable.`, rule);
  }

  /** Throws if a link here would match a folder in a pattern, as `.git` in `.git/hooks`, and so redirect that rule. */
  requireNoPatternThrough(path: string): void {
    const names = caseFoldedNames(path);
    const pattern = [...this.deny, ...this.readOnly].find((each) => each.passesThrough(names));
    if (pattern) throw linkWouldBypass(path, pattern.rule);
  }

  /** Whether any rule could apply to something below a path. */
  reachesBelow(path: string): boolean {
    const names = caseFoldedNames(path);
    return (
      [...this.deny, ...this.readOnly].some((pattern) => pattern.reachesBelow(names)) ||
      [...this.#rulePaths.values()].some((rulePath) => names.every((name, index) => name === rulePath.names[index]))
    );
  }

  #covering(patterns: readonly Pattern[], path: string): string | undefined {
    if (patterns.length === 0) return undefined;
    const names = caseFoldedNames(path);
    return patterns.find((pattern) => pattern.covers(names))?.rule;
  }
}

function linkWouldBypass(path: string, rule: string): Denial {
  return new Denial("holds_rule", path, `A link there decides what the rule ${show(rule)} covers.`, rule);
}
