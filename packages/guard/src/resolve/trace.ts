import type { FileErrorCode, PathRules } from "@execenv/core";
import { fold, split, stepInto } from "../spelling.ts";
import type { Resolver } from "./resolver.ts";
import { leafOf, mayBeLink, type Step, stepsOfLink, toStep } from "./steps.ts";
import { Survey } from "./survey.ts";

/** Linux's bound for one path. */
const MAX_LINKS = 40;

/** Where a path leads. */
export interface Route {
  /** Absolute, folded and free of links. It need not exist. */
  landing: string;
  /** `landing`, with a trailing separator or `.` if the path demands a folder in that way. */
  operand: string;
  /** What else the path is called on its way: its spelling, and its spelling from each link on. */
  aliases: string[];
  /** Whether its last name is a link that was followed. */
  endsInLink: boolean;
  /** Why the kernel would not get there, or `unresolved` if that cannot be known. The rest was taken as it reads. */
  obstacle?: { code: FileErrorCode | "unresolved"; at: string; isMadeByWrite: boolean } | undefined;
}

/** Sees each place before the target's word on it counts, and ends the trace by throwing. */
interface Watcher {
  place(path: string): void;
  link(alias: string): void;
}

interface TraceOptions {
  resolver: Resolver;
  rules: PathRules;
  pinned: ReadonlySet<string>;
  followLast: boolean;
  watcher: Watcher;
}

/** Follows an absolute path name by name, as the kernel would. */
export function trace(path: string, options: TraceOptions): Promise<Route> {
  return new Trace(path, options).run();
}

class Trace {
  readonly #options: TraceOptions;
  readonly #survey: Survey;
  readonly #steps: Step[];
  readonly #aliases: string[];
  /** So that a cycle through a parent does not cost a round trip for each turn. */
  readonly #links = new Map<string, NonNullable<Step["chain"]>>();
  #current: string;
  #followed = 0;
  #endsInLink = false;
  #obstacle: Route["obstacle"];

  constructor(path: string, options: TraceOptions) {
    const { resolver, rules, pinned, followLast } = options;
    const folded = fold(path, rules);
    // Windows folds `..` before it looks at links.
    const { root, names } = split(rules.style === "win32" ? folded : path, rules);
    this.#options = options;
    this.#survey = new Survey(resolver, rules, pinned);
    this.#steps = names.map((name) => ({ ...toStep(name), isMadeByWrite: true }));
    this.#aliases = [folded];
    this.#current = root;
    const leaf = this.#steps[leafOf(this.#steps)];
    if (leaf && mayBeLink(leaf)) leaf.unfollowed = !followLast;
  }

  async run(): Promise<Route> {
    const { rules, watcher } = this.#options;
    watcher.place(this.#current);
    await this.#ask();
    // Before any step is taken, so that a root that has been replaced shows.
    if (this.#steps[leafOf(this.#steps) - 1]?.real?.failure) await this.#ask();
    let ending = "name";
    for (let step = this.#steps[0]; step; step = this.#steps[0]) {
      if (step.name === "." || step.name === "..") ending = ".";
      else if (step.name !== "") ending = "name";
      else if (ending === "name") ending = "";
      await this.#take(step);
    }
    const landing = this.#current;
    const operand = ending === "name" ? landing : rules.anchor(landing, ending);
    return { landing, operand, aliases: this.#aliases, endsInLink: this.#endsInLink, obstacle: this.#obstacle };
  }

  async #take(step: Step): Promise<void> {
    const { rules, watcher } = this.#options;
    const place = stepInto(this.#current, step.name, rules);
    watcher.place(place);
    if (!this.#obstacle && mayBeLink(step) && (await this.#follow(step, place))) return;
    if (!this.#obstacle && step.mustBeFolder) await this.#proveFolder(step, step.name === ".." ? this.#current : place);
    this.#steps.shift();
    this.#current = place;
    // The target has the last word: on a name's case, a mapped drive, or a link that has just appeared.
    const real = step.real?.path;
    if (real === undefined || real === place || this.#obstacle) return;
    this.#noteLink(place);
    watcher.place(real);
    this.#current = real;
  }

  /** Puts a link's target in its place. False if the step is no link, or the way ends there. */
  async #follow(step: Step, place: string): Promise<boolean> {
    const { rules, resolver, watcher } = this.#options;
    let chain = step.chain ?? this.#links.get(place);
    for (; !chain; chain = step.chain) {
      if (this.#survey.isFolder(place)) return false;
      await this.#ask();
    }
    if (chain === "failed") {
      while (!step.real) await this.#ask();
      return step.real.path === undefined && !resolver.hasBackstop ? this.#stop("unresolved", place) : false;
    }
    if (chain.end === "limit") return this.#stop("unresolved", place);
    if (chain.hops.length === 0) {
      if (chain.end === "complete") return false;
      return this.#stop(chain.end === "cycle" ? "symlink_loop" : "unresolved", place);
    }
    if (++this.#followed > MAX_LINKS) return this.#stop("symlink_loop", place);

    this.#links.set(place, chain);
    this.#survey.noteFolder(this.#current);
    this.#steps.shift();
    this.#noteLink(place);
    const isLast = leafOf(this.#steps) < 0;
    const { root, steps } = stepsOfLink(chain, rules);
    if (!isLast && steps.at(-1)?.name === "") steps.splice(-1, 1, toStep("."));
    const end = steps[leafOf(steps)];
    if (end) Object.assign(end, { real: step.real, mustBeFolder: end.mustBeFolder || !isLast });
    for (const each of steps) each.isMadeByWrite = isLast;
    this.#endsInLink ||= isLast;
    this.#steps.unshift(...steps);
    if (root !== undefined) watcher.place(root);
    this.#current = root ?? this.#current;
    return true;
  }

  async #proveFolder(step: Step, folder: string): Promise<void> {
    while (!step.real && !this.#survey.isFolder(folder)) await this.#ask();
    if (step.real?.failure && !this.#survey.isFolder(folder)) this.#stop(step.real.failure, folder);
  }

  #noteLink(place: string): void {
    const { rules, watcher } = this.#options;
    const alias = this.#steps.reduce((folder, { name }) => stepInto(folder, name, rules), place);
    this.#aliases.push(alias);
    watcher.link(alias);
  }

  #stop(code: FileErrorCode, at: string): false {
    this.#obstacle = { code, at, isMadeByWrite: this.#steps[0]?.isMadeByWrite === true };
    return false;
  }

  /** The whole real path vouches for the parents of a link's target, and on Windows it undoes a short name. */
  #ask(): Promise<void> {
    return this.#survey.ask(this.#current, this.#steps, this.#followed > 0 || this.#options.rules.style === "win32");
  }
}
