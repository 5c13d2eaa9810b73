import { type Rules, rules } from "@execenv/core/adapter";
import type { BudgetOptions } from "../budget.ts";
import { type TreeFilter, treeFilterRules } from "../tree/index.ts";

/** What `glob` and `grep` share. `gitignore` is true by default. */
export interface SearchOptions extends BudgetOptions, TreeFilter {
  /** The folder to search, which may be a link or ignored itself. The env's `cwd` by default. */
  root?: string | undefined;
  /** Give the first so many, in the order of their paths. If there are more, `ranOut` is `matches`. */
  maxMatches?: number | undefined;
}

export const searchRules: Rules<Omit<SearchOptions, keyof BudgetOptions>> = {
  ...treeFilterRules,
  root: rules.path,
  maxMatches: rules.integer(0),
};
