import type { ExecutionEnv, FileErrorCode } from "@execenv/core";
import { namesOf, normalize, paths, stepInto } from "../paths.ts";
import { StepQueries } from "./step-queries.ts";
import { lastNameIndex, mayBeLink, type Step, stepsOfLink, toStep } from "./steps.ts";

/** The most links that Linux follows in one path. */
const MAX_LINKS = 40;

/** The result of resolving a path. */
export interface ResolvedPath {
  /** The real path: absolute, normalised and without links. It need not exist. */
  landing: string;
  /** The path to pass to the inner env: `landing`, with a trailing `/` or `/.` if the given path had one. */
  callPath: string;
  /** Other names of the same file, which rules also apply to: the given path, and the path from each link on the way. */
  aliases: string[];
  /** Whether its last name is a link that was followed. */
  endsInLink: boolean;
  /** Where and why resolution failed. The names after `at` are in `landing` as written, as if none were a link. */
  failure?: { code: FileErrorCode | "unresolved"; at: string; isCreatedByWrite: boolean } | undefined;
}

interface ResolveOptions {
  env: ExecutionEnv;
  /** Paths that are known to be real folders, and so need no query. */
  rootFolders: ReadonlySet<string>;
  followLast: boolean;
  abortSignal?: AbortSignal | undefined;
  /** Called for each path on the way, before the target's response about it is used. It may throw to deny access. */
  onEnter: (path: string) => void;
  /** Called for each link that is followed, with the link's path plus the remaining names. It may throw too. */
  onLink?: (alias: string) => void;
}

/** Follows an absolute path name by name, as the kernel would. */
export function resolvePath(path: string, options: ResolveOptions): Promise<ResolvedPath> {
  return new PathWalker(path, options).run();
}

class PathWalker {
  readonly #options: ResolveOptions;
  readonly #queries: StepQueries;
  readonly #steps: Step[];
  readonly #aliases: string[];
  /** The links seen so far, so that a cycle of links does not cost a round trip each time round. */
  readonly #links = new Map<string, NonNullable<Step["chain"]>>();
  #current = "/";
  #followed = 0;
  #endsInLink = false;
  #failure: ResolvedPath["failure"];

  constructor(path: string, options: ResolveOptions) {
    const { env, rootFolders, followLast, abortSignal } = options;
    this.#options = options;
    this.#queries = new StepQueries(env, rootFolders, abortSignal);
    this.#steps = namesOf(path).map((name) => ({ ...toStep(name), isCreatedByWrite: true }));
    this.#aliases = [normalize(path)];
    const leaf = this.#steps[lastNameIndex(this.#steps)];
    if (leaf && mayBeLink(leaf)) leaf.unfollowed = !followLast;
  }

  async run(): Promise<ResolvedPath> {
    this.#options.onEnter(this.#current);
    await this.#query();
    // If the parent did not resolve, query the earlier names before walking, to notice a root that has been replaced.
    if (this.#steps[lastNameIndex(this.#steps) - 1]?.real?.failure) await this.#query();
    // How the path ends: in a name, in a slash (""), or in `.` or `..` (".").
    let ending = "name";
    for (let step = this.#steps[0]; step; step = this.#steps[0]) {
      if (step.name === "." || step.name === "..") ending = ".";
      else if (step.name !== "") ending = "name";
      else if (ending === "name") ending = "";
      await this.#walkStep(step);
    }
    const landing = this.#current;
    const callPath = ending === "name" ? landing : paths.anchor(landing, ending);
    return { landing, callPath, aliases: this.#aliases, endsInLink: this.#endsInLink, failure: this.#failure };
  }

  async #walkStep(step: Step): Promise<void> {
    const path = stepInto(this.#current, step.name);
    this.#options.onEnter(path);
    if (!this.#failure && mayBeLink(step) && (await this.#follow(step, path))) return;
    if (!this.#failure && step.mustBeFolder) await this.#requireFolder(step, step.name === ".." ? this.#current : path);
    this.#steps.shift();
    this.#current = path;
    // Prefer the target's real path. It differs from ours for a name in another case, or a link that has just appeared.
    const real = step.real?.path;
    if (real === undefined || real === path || this.#failure) return;
    this.#addAlias(path);
    this.#options.onEnter(real);
    this.#current = real;
  }

  /** Replaces a link by the steps of its target. Returns false if the step is not a link, or if resolution fails there. */
  async #follow(step: Step, path: string): Promise<boolean> {
    let chain = step.chain ?? this.#links.get(path);
    for (; !chain; chain = step.chain) {
      if (this.#queries.isFolder(path)) return false;
      await this.#query();
    }
    if (chain === "failed") {
      while (!step.real) await this.#query();
      // With `withoutSymlinks`, a link that is missed here fails the final call, so it is safe to go on.
      if (step.real.path !== undefined || this.#options.env.supports("withoutSymlinks")) return false;
      return this.#stop("unresolved", path);
    }
    if (chain.end === "limit") return this.#stop("unresolved", path);
    if (chain.hops.length === 0) {
      if (chain.end === "complete") return false;
      return this.#stop(chain.end === "cycle" ? "symlink_loop" : "unresolved", path);
    }
    if (++this.#followed > MAX_LINKS) return this.#stop("symlink_loop", path);

    this.#links.set(path, chain);
    this.#queries.markRealFolder(this.#current);
    this.#steps.shift();
    this.#addAlias(path);
    const isLast = lastNameIndex(this.#steps) < 0;
    const { fromRoot, steps } = stepsOfLink(chain);
    if (!isLast && steps.at(-1)?.name === "") steps.splice(-1, 1, toStep("."));
    const end = steps[lastNameIndex(steps)];
    if (end) Object.assign(end, { real: step.real, mustBeFolder: end.mustBeFolder || !isLast });
    for (const each of steps) each.isCreatedByWrite = isLast;
    this.#endsInLink ||= isLast;
    this.#steps.unshift(...steps);
    if (fromRoot) {
      this.#options.onEnter("/");
      this.#current = "/";
    }
    return true;
  }

  async #requireFolder(step: Step, folder: string): Promise<void> {
    while (!step.real && !this.#queries.isFolder(folder)) await this.#query();
    if (step.real?.failure && !this.#queries.isFolder(folder)) this.#stop(step.real.failure, folder);
  }

  #addAlias(path: string): void {
    const alias = this.#steps.reduce((folder, { name }) => stepInto(folder, name), path);
    this.#aliases.push(alias);
    this.#options.onLink?.(alias);
  }

  #stop(code: FileErrorCode, at: string): false {
    this.#failure = { code, at, isCreatedByWrite: this.#steps[0]?.isCreatedByWrite === true };
    return false;
  }

  /** After a link, also queries the whole real path, which proves that the link's target has no link among its parents. */
  #query(): Promise<void> {
    return this.#queries.query(this.#current, this.#steps, this.#followed > 0);
  }
}
