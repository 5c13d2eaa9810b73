export { sortByRelativePath } from "./byte-order.ts";
export { leaveOut } from "./failures.ts";
export {
  type ListOptions,
  listTree,
  type TreeEntry,
  type TreeFilter,
  treeFilterRules,
  withinBytes,
} from "./list-tree.ts";
