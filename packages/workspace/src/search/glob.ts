import type { ExecutionEnv, FileResult } from "@execenv/core";
import { type OptionsOf, rules } from "@execenv/core/adapter";
import { checkArgument } from "@execenv/core/internal";
import type { Coverage } from "../budget.ts";
import { parseGlob } from "../globs/parse-glob.ts";
import { envRule, runOperation } from "../operation.ts";
import { listTree, truncateToMaxBytes } from "../tree/list-tree.ts";
import type { TreeEntry } from "../tree/tree-walker.ts";
import { type SearchOptions, searchRules } from "./options.ts";

const globRules = {
  ...searchRules,
  /** Return only entries of this kind. */
  kind: rules.oneOf("file", "directory", "symlink", "other"),
};

/** Options of {@link glob}. */
export interface GlobOptions extends SearchOptions, OptionsOf<typeof globRules> {}

/** What {@link glob} found. */
export interface GlobResult extends Coverage {
  /** Sorted by the bytes of the path. */
  entries: TreeEntry[];
}

/** Finds the entries whose whole path from the root matches a glob. Wildcards match a leading dot too. */
export function glob(env: ExecutionEnv, pattern: string, options?: GlobOptions): FileResult<GlobResult> {
  return runOperation("glob", options, globRules, async (budget) => {
    checkArgument("env", env, envRule);
    checkArgument("pattern", pattern, rules.path);
    const { root = ".", exclude, gitignore = true, maxMatches = Infinity, kind } = options ?? {};
    const wanted = parseGlob(pattern, { matchBase: false });
    const listed = await listTree(env, root, { exclude, gitignore, wanted }, budget);
    const matches = listed.filter((entry) => {
      if (kind !== undefined && entry.kind !== kind) return false;
      // The listing includes the parent folders of matches, so a folder must be tested again.
      return entry.kind !== "directory" || wanted.some((glob) => glob.matches(entry.relativePath.split("/"), true));
    });
    const entries = truncateToMaxBytes(matches.slice(0, maxMatches), budget);
    if (matches.length > maxMatches) budget.recordLimit("matches");
    return { entries };
  });
}
