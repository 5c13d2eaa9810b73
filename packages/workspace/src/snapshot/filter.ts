import { type Rules, rules } from "@execenv/core/adapter";
import { type TreeFilter, treeFilterRules } from "../tree/index.ts";

/** What is no part of a snapshot. */
export interface SnapshotFilter extends Pick<TreeFilter, "exclude"> {
  /** A relative path, such as a mount point, that is neither read nor written, whatever an archive has there. */
  leaveAlone?: string | undefined;
}

export const snapshotFilterRules: Rules<SnapshotFilter> = { exclude: treeFilterRules.exclude, leaveAlone: rules.path };

export function excludedBy({ exclude = [], leaveAlone }: SnapshotFilter): readonly string[] {
  return leaveAlone === undefined ? exclude : [...exclude, `/${leaveAlone.replace(/[*?[\]{}\\]/g, "\\$&")}`];
}
