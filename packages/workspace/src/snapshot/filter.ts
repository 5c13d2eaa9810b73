import { type Rules, rules } from "@execenv/core/adapter";
import { type TreeFilter, treeFilterRules } from "../tree/list-tree.ts";

/** The paths to leave out of a snapshot. */
export interface SnapshotFilter extends Pick<TreeFilter, "exclude"> {
  /** A relative path, such as a mount point, that is never read or written, even if an archive has entries there. */
  leaveAlone?: string | undefined;
}

export const snapshotFilterRules: Rules<SnapshotFilter> = { exclude: treeFilterRules.exclude, leaveAlone: rules.path };

export function excludedBy({ exclude = [], leaveAlone }: SnapshotFilter): readonly string[] {
  return leaveAlone === undefined ? exclude : [...exclude, `/${leaveAlone.replace(/[*?[\]{}\\]/g, "\\$&")}`];
}
