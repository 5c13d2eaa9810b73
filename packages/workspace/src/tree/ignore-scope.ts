import type { Repository } from "../git/repositories.ts";
import { toByteString } from "./byte-order.ts";
import { IgnoreRules, type Position } from "./ignore-rules.ts";

/** The ignore rules and the repository that apply in one folder. */
export interface IgnoreScope {
  rules?: IgnoreRules | undefined;
  repository: Repository | undefined;
  /** Where the repository's work tree starts. */
  top: Position;
  /** Whether the folder itself is ignored. If so, only tracked entries are kept, whatever its ignore files say. */
  isIgnored: boolean;
}

/** Creates the scope for the top of a work tree, or for a root that is in no repository. */
export function topScope(top: Position, repository: Repository | undefined): IgnoreScope {
  const empty: IgnoreScope = { repository, top, isIgnored: false };
  return (repository?.ignoreFiles ?? []).reduce((scope, content) => withIgnoreFile(scope, content, top), empty);
}

/** Returns a scope with one more ignore file, whose rules take precedence. */
export function withIgnoreFile(scope: IgnoreScope, content: Uint8Array, position: Position): IgnoreScope {
  return { ...scope, rules: new IgnoreRules(content, position, scope.rules, scope.repository?.ignoreCase) };
}

/** Converts names from the listing's root to a path as the git index stores it: bytes, from the top of the work tree. */
export function gitIndexPathOf({ top }: IgnoreScope, names: readonly string[]): string {
  return toByteString((typeof top === "number" ? names.slice(top) : [...top, ...names]).join("/"));
}
