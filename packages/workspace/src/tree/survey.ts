import type { ExecutionEnv, FileInfo, PathRules } from "@execenv/core";
import type { Budget } from "../budget.ts";
import type { PathPattern } from "../globs/path-pattern.ts";
import { FolderReader, type Place } from "./folder-reader.ts";
import { readOuterIgnoreFiles } from "./ignore-files.ts";
import { IgnoreRules } from "./ignore-rules.ts";
import type { TreeEntry } from "./list-tree.ts";

/** Deep enough for `packages/name/.gitignore`. */
const SCOUTED_DEPTH = 3;
/** With more folders than this left after scouting, one walk of their parent is cheaper than a walk of each. */
const MAX_SEPARATE_WALKS = 16;
/** Large and nearly always ignored, wherever the rule for them stands. */
const USUALLY_IGNORED = [".git", "node_modules", ".venv"];

export interface SurveyOptions {
  excluded: readonly PathPattern[];
  gitignore: boolean;
  maxDepth?: number | undefined;
  /** Leaves out the folders in which none of these can match. */
  wanted?: readonly PathPattern[] | undefined;
}

interface Folder extends Place {
  ignoreRules: IgnoreRules | undefined;
}

/**
 * One listing under way. The target can only prune by a folder's name, so the survey guesses names: from the rules,
 * and from what they have dropped so far. A guess decides what is sent, never what is listed: a folder that was
 * skipped in error is fetched afterwards.
 */
export class Survey {
  readonly #env: ExecutionEnv;
  readonly #paths: PathRules;
  readonly #budget: Budget;
  readonly #options: SurveyOptions;
  readonly #entries: TreeEntry[];
  readonly #reader: FolderReader;
  readonly #maxDepth: number;
  /** Down to here, folders are listed one by one, since `wanted` names those that matter. */
  readonly #namedDepth: number;
  readonly #guesses: Set<string>;
  /** Names of folders that were wanted after all. */
  readonly #wrongGuesses = new Set<string>();
  #ended = false;

  constructor(env: ExecutionEnv, paths: PathRules, budget: Budget, options: SurveyOptions, entries: TreeEntry[]) {
    const { excluded, gitignore, maxDepth = Infinity, wanted = [] } = options;
    this.#env = env;
    this.#paths = paths;
    this.#budget = budget;
    this.#options = options;
    this.#entries = entries;
    this.#reader = new FolderReader(env, paths, budget);
    this.#maxDepth = Math.min(maxDepth, Math.max(...wanted.map((pattern) => pattern.maxDepth), 0) || Infinity);
    this.#namedDepth = wanted.length > 0 ? Math.min(...wanted.map((pattern) => pattern.literalDepth)) : 0;
    this.#guesses = new Set([
      ...(gitignore ? USUALLY_IGNORED : []),
      ...excluded.flatMap(({ finalName }) => finalName ?? []),
    ]);
  }

  async run(root: string): Promise<void> {
    try {
      let ignoreRules: IgnoreRules | undefined;
      if (this.#options.gitignore) {
        for (const { content, wayToRoot } of await readOuterIgnoreFiles(this.#env, this.#paths, root, this.#budget))
          ignoreRules = this.#learn(new IgnoreRules(content, wayToRoot, ignoreRules));
      }
      await this.#explore({ path: root, names: [], ignoreRules });
    } finally {
      this.#end();
    }
  }

  async #explore(folder: Folder): Promise<void> {
    const depthLeft = this.#maxDepth - folder.names.length;
    const filters = this.#options.gitignore || this.#options.excluded.length > 0;
    const named = folder.names.length < this.#namedDepth;
    // A walk that the time cuts off brings nothing, so the top level is had first.
    const isTopOfTimed = this.#budget.isTimed && folder.names.length === 0;
    const depth = Math.min(depthLeft, named || isTopOfTimed ? 1 : filters ? SCOUTED_DEPTH : Infinity);
    const whole = await this.#reader.fetch(folder, depth, this.#guesses);
    let unfetched = await this.#admit(folder);
    if (whole && !named && unfetched.length > MAX_SEPARATE_WALKS) {
      const skipped = [...this.#guesses].filter((name) => !this.#wrongGuesses.has(name));
      await this.#reader.fetch(folder, depthLeft, skipped);
      unfetched = await this.#admitAll(unfetched);
    }
    await Promise.all(unfetched.map((below) => this.#explore(below)));
  }

  async #admitAll(folders: Folder[]): Promise<Folder[]> {
    return (await Promise.all(folders.map((folder) => this.#admit(folder)))).flat();
  }

  /** Lists what has been fetched at and below a folder, and gives the folders that are still to be fetched. */
  async #admit(folder: Folder): Promise<Folder[]> {
    if (this.#ended) return [];
    const children = this.#reader.take(folder);
    if (!children) return [folder];
    const ignoreRules = await this.#rulesWithin(folder, children);
    const subfolders: Folder[] = [];
    for (const child of children) {
      while (this.#budget.pauseIsDue) await this.#budget.pause();
      if (this.#ended) return [];
      const names = [...folder.names, child.name];
      const isFolder = child.kind === "directory";
      if (!this.#isEntryOf(folder, child) || !this.#isWanted(names, isFolder)) continue;
      if (this.#isDropped(names, isFolder, ignoreRules)) {
        if (isFolder) this.#guesses.add(child.name);
      } else if (this.#budget.takeEntry()) {
        this.#entries.push({ ...child, relativePath: names.join("/") });
        if (isFolder && this.#isEntered(names)) subfolders.push({ path: child.path, names, ignoreRules });
      } else this.#end();
    }
    for (const { names } of subfolders) this.#noteKept(names.at(-1) ?? "");
    return this.#admitAll(subfolders);
  }

  async #rulesWithin(folder: Folder, children: FileInfo[]): Promise<IgnoreRules | undefined> {
    if (!this.#options.gitignore || folder.names.length === 0) return folder.ignoreRules;
    // A repository's rules do not reach into another one below it.
    const outer = children.some(({ name }) => name === ".git") ? undefined : folder.ignoreRules;
    const file = children.find(({ name }) => name === ".gitignore");
    const content = file && (await this.#reader.readIgnoreFile(folder, file));
    return content ? this.#learn(new IgnoreRules(content, folder.names.length, outer)) : outer;
  }

  #learn(rules: IgnoreRules): IgnoreRules {
    for (const name of rules.likelyNames) this.#guesses.add(name);
    return rules;
  }

  #noteKept(name: string): void {
    if (this.#guesses.has(name)) this.#wrongGuesses.add(name);
  }

  /** A target is not trusted to list only what a folder can hold. */
  #isEntryOf(folder: Folder, { name, path }: FileInfo): boolean {
    if (name === "" || name === "." || name === "..") return false;
    return this.#paths.name(path) === name && path === this.#paths.anchor(folder.path, name);
  }

  #isWanted(names: string[], isFolder: boolean): boolean {
    const { wanted } = this.#options;
    if (names.length > this.#maxDepth) return false;
    return !wanted || wanted.some((one) => one.matches(names, isFolder) || (isFolder && one.reachesBelow(names)));
  }

  #isEntered(names: string[]): boolean {
    return names.length < this.#maxDepth && (this.#options.wanted?.some((one) => one.reachesBelow(names)) ?? true);
  }

  #isDropped(names: string[], isFolder: boolean, ignoreRules: IgnoreRules | undefined): boolean {
    if (this.#options.gitignore && names.at(-1) === ".git") return true;
    if (this.#options.excluded.some((pattern) => pattern.matches(names, isFolder))) return true;
    return ignoreRules?.ignores(names, isFolder) ?? false;
  }

  #end(): void {
    this.#ended = true;
    this.#reader.stop();
  }
}
