export type { BudgetOptions, Coverage, Limit, Unreadable } from "./budget.ts";
export type { TreeEntry, TreeFilter } from "./tree/index.ts";
export { type WalkTreeOptions, type WalkTreeResult, walkTree } from "./walk-tree.ts";
