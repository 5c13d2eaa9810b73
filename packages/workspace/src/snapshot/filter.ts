import { type OptionsOf, rules } from "@execenv/core/adapter";
import { treeFilterRules } from "../tree/list-tree.ts";

export const snapshotFilterRules = {
  exclude: treeFilterRules.exclude,
  /** A relative path, such as a mount point, that is never read or written, even if an archive has entries there. */
  leaveAlone: rules.path,
};

/** The paths to leave out of a snapshot. */
export interface SnapshotFilter extends OptionsOf<typeof snapshotFilterRules> {}

export function excludedBy({ exclude = [], leaveAlone }: SnapshotFilter): readonly string[] {
  return leaveAlone === undefined ? exclude : [...exclude, `/${leaveAlone.replace(/[*?[\]{}\\]/g, "\\$&")}`];
}
