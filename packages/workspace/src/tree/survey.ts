import type { ExecutionEnv, FileInfo, PathRules } from "@execenv/core";
import type { Budget } from "../budget.ts";
import { Repositories } from "../git/repositories.ts";
import type { TrackedPaths } from "../git/tracked-paths.ts";
import type { PathPattern } from "../globs/path-pattern.ts";
import { FolderReader, type Place } from "./folder-reader.ts";
import { findOuterFolders, readOuterIgnoreFiles } from "./ignore-files.ts";
import { IgnoreRules } from "./ignore-rules.ts";
import { IgnoreScope } from "./ignore-scope.ts";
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
  /** Absent without `gitignore`. */
  scope: IgnoreScope | undefined;
  /** Whether the repository above tracks it as a submodule, though its rules ignore it. */
  isSubmodule?: boolean;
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
  readonly #repositories: Repositories;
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
    this.#repositories = new Repositories(env, budget);
    this.#maxDepth = Math.min(maxDepth, Math.max(...wanted.map((pattern) => pattern.maxDepth), 0) || Infinity);
    this.#namedDepth = wanted.length > 0 ? Math.min(...wanted.map((pattern) => pattern.literalDepth)) : 0;
    this.#guesses = new Set([
      ...(gitignore ? USUALLY_IGNORED : []),
      ...excluded.flatMap(({ finalName }) => finalName ?? []),
    ]);
  }

  async run(root: string): Promise<void> {
    try {
      const place = { path: root, names: [] };
      await (this.#options.gitignore ? this.#exploreIgnoring(place) : this.#explore({ ...place, scope: undefined }));
    } finally {
      this.#end();
    }
  }

  /** The repository's own files are read while the root is fetched, so that they cost no round trip of their own. */
  async #exploreIgnoring(root: Place): Promise<void> {
    const outer = await findOuterFolders(this.#env, this.#paths, root.path, this.#budget);
    const top = outer.folders[0]?.wayToRoot ?? [];
    const fetchRoot = async () => {
      const files = await readOuterIgnoreFiles(this.#env, this.#paths, outer, this.#budget);
      for (const { content } of files) this.#guess(new IgnoreRules(content, 0, undefined).likelyNames);
      return { files, whole: await this.#fetchFirstLevels(root) };
    };
    const [{ files, whole }, repository] = await Promise.all([
      fetchRoot(),
      outer.marker && this.#repositories.open(outer.marker, `${"../".repeat(top.length)}.git`, { prefetchIndex: true }),
    ]);
    let scope = IgnoreScope.at(top, repository);
    for (const { content, wayToRoot } of files) scope = scope.withFile(content, wayToRoot);
    await this.#exploreFetched({ ...root, scope }, whole);
  }

  async #explore(folder: Folder): Promise<void> {
    await this.#exploreFetched(folder, await this.#fetchFirstLevels(folder));
  }

  #fetchFirstLevels(folder: Place): Promise<boolean> {
    const depthLeft = this.#maxDepth - folder.names.length;
    const filters = this.#options.gitignore || this.#options.excluded.length > 0;
    const named = folder.names.length < this.#namedDepth;
    // A walk that the time cuts off brings nothing, so the top level is had first.
    const isTopOfTimed = this.#budget.isTimed && folder.names.length === 0;
    const depth = Math.min(depthLeft, named || isTopOfTimed ? 1 : filters ? SCOUTED_DEPTH : Infinity);
    return this.#reader.fetch(folder, depth, this.#guesses);
  }

  /** `whole` says whether its first levels came in one walk. */
  async #exploreFetched(folder: Folder, whole: boolean): Promise<void> {
    const depthLeft = this.#maxDepth - folder.names.length;
    const named = folder.names.length < this.#namedDepth;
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
    const scope = await this.#scopeWithin(folder, children);
    let tracked: TrackedPaths | undefined;
    const subfolders: Folder[] = [];
    for (const child of children) {
      while (this.#budget.pauseIsDue) await this.#budget.pause();
      if (this.#ended) return [];
      const names = [...folder.names, child.name];
      const isFolder = child.kind === "directory";
      if (!this.#isEntryOf(folder, child) || !this.#isWanted(names, isFolder)) continue;
      let isDropped = this.#isExcluded(names, isFolder);
      let within: Pick<Folder, "scope" | "isSubmodule"> = { scope };
      if (!isDropped && scope?.matches(names, isFolder)) {
        tracked ??= await scope.tracked();
        if (this.#ended) return [];
        const path = scope.indexPath(names);
        const isEntry = tracked?.has(path) ?? false;
        isDropped = !isEntry && !(isFolder && tracked?.hasBelow(path));
        if (isFolder) within = { scope: scope.ignored(), isSubmodule: isEntry };
      }
      if (isDropped) {
        if (isFolder) this.#guesses.add(child.name);
      } else if (this.#budget.takeEntry()) {
        this.#entries.push({ ...child, relativePath: names.join("/") });
        if (isFolder && this.#isEntered(names)) subfolders.push({ path: child.path, names, ...within });
      } else this.#end();
    }
    for (const { names } of subfolders) this.#noteKept(names.at(-1) ?? "");
    return this.#admitAll(subfolders);
  }

  async #scopeWithin(folder: Folder, children: FileInfo[]): Promise<IgnoreScope | undefined> {
    const { scope, names, isSubmodule } = folder;
    if (!scope || names.length === 0) return scope;
    const marker = children.find(({ name }) => name === ".git");
    if (scope.isIgnored && !(marker && isSubmodule)) return scope;
    const file = children.find(({ name }) => name === ".gitignore");
    const shownAs = `${names.join("/")}/.git`;
    const [repository, content] = await Promise.all([
      marker && this.#reader.inTurn(() => this.#repositories.open(marker, shownAs, { prefetchIndex: false })),
      file && this.#reader.readIgnoreFile(folder, file),
    ]);
    // A repository's rules do not reach into another one below it.
    const outer = repository ? IgnoreScope.at(names.length, repository) : scope;
    if (!content) return outer;
    const own = outer.withFile(content, names.length);
    this.#guess(own.likelyNames);
    return own;
  }

  #guess(names: readonly string[]): void {
    for (const name of names) this.#guesses.add(name);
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

  #isExcluded(names: string[], isFolder: boolean): boolean {
    if (this.#options.gitignore && names.at(-1) === ".git") return true;
    return this.#options.excluded.some((pattern) => pattern.matches(names, isFolder));
  }

  #end(): void {
    this.#ended = true;
    this.#reader.stop();
  }
}
