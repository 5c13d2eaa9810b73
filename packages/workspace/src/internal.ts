// Functions that execenv's own packages share. This entry promises nothing: any release may change or remove them.
export { checkOutsideGit } from "./git/outside-git.ts";
export { globProblem } from "./globs/parse-glob.ts";
export { emptyTree } from "./snapshot/empty-tree.ts";
export type { SnapshotFilter } from "./snapshot/filter.ts";
export { type PackResult, packTree } from "./snapshot/pack-tree.ts";
export { unpackTree } from "./snapshot/unpack-tree.ts";
