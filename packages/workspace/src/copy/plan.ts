import { type FolderEntry, keptMode, keptSeconds } from "../archive/entry.ts";
import { parentOf } from "../archive/name-checker.ts";
import type { Budget } from "../budget.ts";
import type { Present } from "./list-destination.ts";
import { type Listed, OWNER_ACCESS } from "./listed.ts";
import type { Tally } from "./tally.ts";

/** What a copy does at the destination, in this order. In each list a folder comes before what it holds. */
export interface Plan {
  /** Folders that are there and must first be made writable, with the mode that they have. */
  closedFolders: Listed[];
  /** The kind of what is there, is no folder, and is to be replaced, by its path. */
  replaced: Map<string, Listed["kind"]>;
  newFolders: FolderEntry[];
  filesAndLinks: Listed[];
  /** Folders that get their mode and time last, since filling them needs another mode and changes the time. */
  finishedFolders: FinishedFolder[];
}

interface FinishedFolder extends FolderEntry {
  /** Whether its mode until then is another. */
  changesMode: boolean;
}

interface Findings {
  source: readonly Listed[];
  present: Present;
  unchanged: ReadonlySet<string>;
  /** The source's root, if the destination's is new. */
  newRoot: Listed | undefined;
}

/** Decides each entry's fate. Those that are not to be sent are accounted for here. */
export function makePlan(findings: Findings, budget: Budget, tally: Tally): Plan {
  const { source, present, unchanged, newRoot } = findings;
  const plan: Plan = { closedFolders: [], replaced: new Map(), newFolders: [], filesAndLinks: [], finishedFolders: [] };
  const unknown = new Set(present.unknown.keys());
  const unreadable = new Set(budget.coverage().unreadable.map(({ relativePath }) => relativePath));
  const filled = new Set<string>();
  const folders: Listed[] = newRoot ? [newRoot] : [];

  for (const [path, code] of present.unknown) tally.refused(path, code);
  for (const entry of source) {
    const { path, kind } = entry;
    const there = present.entries.get(path);
    if (unknown.size > 0 && (unknown.has(path) || unknown.has(parentOf(path)))) unknown.add(path);
    else if (kind === "other") tally.special.push(path);
    else if (unchanged.has(path)) tally.unchanged++;
    else if (there?.kind === "directory") {
      // A source is not trusted with deleting a tree, and one that is closed does not close it.
      if (kind !== "directory") tally.refused(path, "is_directory");
      else if (!unreadable.has(path)) folders.push(entry);
    } else if (kind !== "file" || budget.takeBytes(entry.size)) {
      if (there) plan.replaced.set(path, there.kind);
      filled.add(parentOf(path));
      if (kind === "directory") {
        folders.push(entry);
        plan.newFolders.push({ ...entry, kind, mode: keptMode(entry.mode) | OWNER_ACCESS });
      } else plan.filesAndLinks.push(entry);
    }
  }

  for (const { path, mode, mtimeMs } of folders) {
    const there = present.entries.get(path);
    let modeMeanwhile = keptMode(mode) | OWNER_ACCESS;
    if (there?.kind === "directory") {
      const isAlike = there.mode === keptMode(mode) && keptSeconds(there.mtimeMs) === keptSeconds(mtimeMs);
      if (isAlike && !filled.has(path)) continue;
      modeMeanwhile = filled.has(path) ? there.mode | OWNER_ACCESS : there.mode;
      if (modeMeanwhile !== there.mode) plan.closedFolders.push(there);
    }
    const changesMode = modeMeanwhile !== keptMode(mode);
    plan.finishedFolders.push({ kind: "directory", path, mode: keptMode(mode), mtimeMs, changesMode });
  }
  return plan;
}
