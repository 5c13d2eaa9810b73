import type { ExecutionEnv, FileResult } from "@execenv/core";
import { rules } from "@execenv/core/adapter";
import type { BudgetOptions, Coverage } from "./budget.ts";
import { checkArgument, envRule, runJob } from "./job.ts";
import { listTree, type TreeEntry, type TreeFilter, treeFilterRules, withinBytes } from "./tree/index.ts";

/** Options of {@link walkTree}. `gitignore` is false by default. */
export interface WalkTreeOptions extends BudgetOptions, TreeFilter {
  /** 1 gives the root's own entries. What lies deeper does not make the answer incomplete. */
  maxDepth?: number | undefined;
}

/** What {@link walkTree} found. */
export interface WalkTreeResult extends Coverage {
  /** Without the root, and sorted by the bytes of the path. Each comes with its parents. */
  entries: TreeEntry[];
}

const walkTreeRules = { ...treeFilterRules, maxDepth: rules.integer(0) };

/** Lists everything below a folder, on one budget. The root may be a link; no link below it is followed. */
export function walkTree(env: ExecutionEnv, root: string, options?: WalkTreeOptions): FileResult<WalkTreeResult> {
  return runJob({ name: "walkTree", options, rules: walkTreeRules }, async (budget) => {
    checkArgument("env", env, envRule);
    const entries = await listTree(env, root, options ?? {}, budget);
    return { entries: withinBytes(entries, budget) };
  });
}
