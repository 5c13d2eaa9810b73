export { emptyTree } from "./empty-tree.ts";
export type { SnapshotFilter } from "./filter.ts";
export { globProblem } from "./glob-problem.ts";
export { type PackResult, packTree } from "./pack-tree.ts";
export { unpackTree } from "./unpack-tree.ts";
