import type { Repository } from "../git/repositories.ts";
import type { TrackedPaths } from "../git/tracked-paths.ts";
import { toByteString } from "./byte-order.ts";
import { IgnoreRules } from "./ignore-rules.ts";

/** Locates a folder: its depth below the listing's root or, for an ancestor, the names from it down to the root. */
type Position = number | readonly string[];

interface State {
  rules?: IgnoreRules | undefined;
  repository?: Repository | undefined;
  /** Where the repository's work tree starts. */
  top: Position;
  /** Whether the folder itself is ignored. If so, only tracked entries are kept, whatever its ignore files say. */
  isIgnored: boolean;
}

/** The ignore rules and repository that apply in one folder. Methods take paths as names from the listing's root. */
export class IgnoreScope {
  readonly #state: State;

  private constructor(state: State) {
    this.#state = state;
  }

  /** Creates the scope for the top of a work tree, or for a root that is in no repository. */
  static at(top: Position, repository: Repository | undefined): IgnoreScope {
    const empty = new IgnoreScope({ repository, top, isIgnored: false });
    return (repository?.ignoreFiles ?? []).reduce((scope, content) => scope.withFile(content, top), empty);
  }

  get isIgnored(): boolean {
    return this.#state.isIgnored;
  }

  /** The wildcard-free names in the rules of the innermost ignore file. */
  get literalNames(): string[] {
    return this.#state.rules?.literalNames ?? [];
  }

  /** Returns a scope with one more ignore file, whose rules take precedence. */
  withFile(content: Uint8Array, position: Position): IgnoreScope {
    const { rules, repository } = this.#state;
    return new IgnoreScope({
      ...this.#state,
      rules: new IgnoreRules(content, position, rules, repository?.ignoreCase),
    });
  }

  /** Returns the scope for the inside of an ignored folder. */
  ignored(): IgnoreScope {
    return new IgnoreScope({ ...this.#state, isIgnored: true });
  }

  /** Whether the rules ignore an entry. Git still keeps the entry if it is tracked. */
  matches(names: readonly string[], isFolder: boolean): boolean {
    return this.#state.isIgnored || (this.#state.rules?.ignores(names, isFolder) ?? false);
  }

  tracked(): Promise<TrackedPaths> | undefined {
    return this.#state.repository?.tracked();
  }

  /** An entry's path in the form that the git index uses: bytes, relative to the top of the work tree. */
  indexPath(names: readonly string[]): string {
    const { top } = this.#state;
    return toByteString((typeof top === "number" ? names.slice(top) : [...top, ...names]).join("/"));
  }
}
