import { type OptionsOf, rules } from "@execenv/core/adapter";
import type { BudgetOptions } from "../budget.ts";
import { type TreeFilter, treeFilterRules } from "../tree/list-tree.ts";

export const searchRules = {
  ...treeFilterRules,
  /** The folder to search. It may be a symbolic link, or ignored by git. The env's `cwd` by default. */
  root: rules.path,
  /** The most matches to return, in path order. If there are more, `ranOut` is `matches`. */
  maxMatches: rules.integer(0),
};

/** The options that `glob` and `grep` share. `gitignore` is true by default. */
export interface SearchOptions extends BudgetOptions, TreeFilter, OptionsOf<typeof searchRules> {}
