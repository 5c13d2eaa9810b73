export type { BudgetOptions, Coverage, Limit, Unreadable } from "./budget.ts";
export type { CopyProgress, Unwritten } from "./copy/copy-stats.ts";
export { type CopyOptions, type CopyResult, copyTree } from "./copy/copy-tree.ts";
export { type GlobOptions, type GlobResult, glob } from "./search/glob.ts";
export { type GrepOptions, type GrepResult, grep } from "./search/grep.ts";
export type { SearchOptions } from "./search/options.ts";
export type { GrepLine, GrepMatch } from "./search/query.ts";
export type { TreeEntry, TreeFilter } from "./tree/index.ts";
export { type WalkTreeOptions, type WalkTreeResult, walkTree } from "./walk-tree.ts";
