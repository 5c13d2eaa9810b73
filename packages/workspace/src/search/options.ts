import { type Rules, rules } from "@execenv/core/adapter";
import type { BudgetOptions } from "../budget.ts";
import { type TreeFilter, treeFilterRules } from "../tree/list-tree.ts";

/** The options that `glob` and `grep` share. `gitignore` is true by default. */
export interface SearchOptions extends BudgetOptions, TreeFilter {
  /** The folder to search. It may be a symbolic link, or ignored by git. The env's `cwd` by default. */
  root?: string | undefined;
  /** The most matches to return, in path order. If there are more, `ranOut` is `matches`. */
  maxMatches?: number | undefined;
}

export const searchRules: Rules<Omit<SearchOptions, keyof BudgetOptions>> = {
  ...treeFilterRules,
  root: rules.path,
  maxMatches: rules.integer(0),
};
