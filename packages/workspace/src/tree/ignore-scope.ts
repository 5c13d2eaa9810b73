import type { Repository } from "../git/repositories.ts";
import type { TrackedPaths } from "../git/tracked-paths.ts";
import { toByteString } from "./byte-order.ts";
import { IgnoreRules } from "./ignore-rules.ts";

/** The depth of a folder below the listing's root, or the names from a folder above that root down to it. */
type Position = number | readonly string[];

interface State {
  rules?: IgnoreRules | undefined;
  repository?: Repository | undefined;
  /** Where the repository's work tree starts. */
  top: Position;
  /** In a folder that is ignored, only what is tracked is kept, whatever the rules below it say. */
  isIgnored: boolean;
}

/** What decides whether git ignores the entries of one folder. Their names are given from the listing's root. */
export class IgnoreScope {
  readonly #state: State;

  private constructor(state: State) {
    this.#state = state;
  }

  /** The scope at the top of a work tree, or outside of any. */
  static at(top: Position, repository: Repository | undefined): IgnoreScope {
    const empty = new IgnoreScope({ repository, top, isIgnored: false });
    return (repository?.ignoreFiles ?? []).reduce((scope, content) => scope.withFile(content, top), empty);
  }

  get isIgnored(): boolean {
    return this.#state.isIgnored;
  }

  /** The names that the latest file's rules spell out. */
  get likelyNames(): string[] {
    return this.#state.rules?.likelyNames ?? [];
  }

  /** With the rules of one more ignore file, which override the others. */
  withFile(content: Uint8Array, position: Position): IgnoreScope {
    const { rules, repository } = this.#state;
    return new IgnoreScope({
      ...this.#state,
      rules: new IgnoreRules(content, position, rules, repository?.ignoreCase),
    });
  }

  /** The scope within a folder that the rules ignore. */
  ignored(): IgnoreScope {
    return new IgnoreScope({ ...this.#state, isIgnored: true });
  }

  /** Whether the rules ignore an entry. Git keeps it all the same if it is tracked. */
  matches(names: readonly string[], isFolder: boolean): boolean {
    return this.#state.isIgnored || (this.#state.rules?.ignores(names, isFolder) ?? false);
  }

  tracked(): Promise<TrackedPaths> | undefined {
    return this.#state.repository?.tracked();
  }

  /** An entry's path as the index has it. */
  indexPath(names: readonly string[]): string {
    const { top } = this.#state;
    return toByteString((typeof top === "number" ? names.slice(top) : [...top, ...names]).join("/"));
  }
}
