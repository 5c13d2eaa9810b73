export { sortByRelativePath } from "./byte-order.ts";
export {
  type ListOptions,
  listTree,
  type TreeEntry,
  type TreeFilter,
  treeFilterRules,
  truncateToMaxBytes,
} from "./list-tree.ts";
export { recordUnreadable } from "./path-errors.ts";
