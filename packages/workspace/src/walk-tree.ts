import type { ExecutionEnv, FileResult } from "@execenv/core";
import { type OptionsOf, rules } from "@execenv/core/adapter";
import { checkArgument } from "@execenv/core/internal";
import type { BudgetOptions, Coverage } from "./budget.ts";
import { envRule, runOperation } from "./operation.ts";
import { listTree, type TreeFilter, treeFilterRules, truncateToMaxBytes } from "./tree/list-tree.ts";
import type { TreeEntry } from "./tree/tree-walker.ts";

const walkTreeRules = {
  ...treeFilterRules,
  /** 1 lists only the root's own entries. Deeper entries that are left out do not make the result incomplete. */
  maxDepth: rules.integer(0),
};

/** Options of {@link walkTree}. `gitignore` is false by default. */
export interface WalkTreeOptions extends BudgetOptions, TreeFilter, OptionsOf<typeof walkTreeRules> {}

/** What {@link walkTree} found. */
export interface WalkTreeResult extends Coverage {
  /** Sorted by the bytes of the path. The root is not included, and every entry's parent folders are. */
  entries: TreeEntry[];
}

/** Lists everything below a folder. The root may be a symbolic link, but no link below it is followed. */
export function walkTree(env: ExecutionEnv, root: string, options?: WalkTreeOptions): FileResult<WalkTreeResult> {
  return runOperation("walkTree", options, walkTreeRules, async (budget) => {
    checkArgument("env", env, envRule);
    const entries = await listTree(env, root, options ?? {}, budget);
    return { entries: truncateToMaxBytes(entries, budget) };
  });
}
