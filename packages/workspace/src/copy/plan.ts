import { archivedMode, archivedSeconds, type FolderEntry } from "../archive/entry.ts";
import { parentOf } from "../archive/name-checker.ts";
import type { Budget } from "../budget.ts";
import type { CopyStats } from "./copy-stats.ts";
import type { DestinationListing } from "./list-destination.ts";
import { type ListedEntry, OWNER_ACCESS } from "./listed-entry.ts";

/** The steps of a copy at the destination, in order. In each list, a folder comes before its contents. */
export interface Plan {
  /** Existing folders that must first be made writable, with their current modes. */
  unwritableFolders: ListedEntry[];
  /** The existing files, links and special entries to replace, as a map from path to kind. */
  replaced: Map<string, ListedEntry["kind"]>;
  newFolders: FolderEntry[];
  filesAndLinks: ListedEntry[];
  /** Folders whose mode and time are set last, because filling them needs write permission and changes their time. */
  foldersToFinish: FolderToFinish[];
}

interface FolderToFinish extends FolderEntry {
  /** Whether the final mode differs from the mode that the folder has during the copy. */
  changesMode: boolean;
}

interface PlanInput {
  source: readonly ListedEntry[];
  existing: DestinationListing;
  unchanged: ReadonlySet<string>;
  /** The source's root entry, if this copy created the destination's root. */
  newRoot: ListedEntry | undefined;
}

/** Decides what to do with each source entry. Entries that will not be sent are counted in `stats` here. */
export function makePlan(input: PlanInput, budget: Budget, stats: CopyStats): Plan {
  const { source, existing, unchanged, newRoot } = input;
  const plan: Plan = {
    unwritableFolders: [],
    replaced: new Map(),
    newFolders: [],
    filesAndLinks: [],
    foldersToFinish: [],
  };
  const unlistable = new Set(existing.unlistable.keys());
  const unreadable = new Set(budget.coverage().unreadable.map(({ relativePath }) => relativePath));
  const receivesEntries = new Set<string>();
  const folders: ListedEntry[] = newRoot ? [newRoot] : [];

  for (const [path, code] of existing.unlistable) stats.recordUnwritten(path, code);
  for (const entry of source) {
    const { path, kind } = entry;
    const old = existing.entries.get(path);
    if (unlistable.size > 0 && (unlistable.has(path) || unlistable.has(parentOf(path)))) unlistable.add(path);
    else if (kind === "other") stats.special.push(path);
    else if (unchanged.has(path)) stats.unchanged++;
    else if (old?.kind === "directory") {
      // Never replace a folder with a file or link, and do not copy the mode of an unreadable source folder.
      if (kind !== "directory") stats.recordUnwritten(path, "is_directory");
      else if (!unreadable.has(path)) folders.push(entry);
    } else if (kind !== "file" || budget.chargeBytes(entry.size)) {
      if (old) plan.replaced.set(path, old.kind);
      receivesEntries.add(parentOf(path));
      if (kind === "directory") {
        folders.push(entry);
        plan.newFolders.push({ ...entry, kind, mode: archivedMode(entry.mode) | OWNER_ACCESS });
      } else plan.filesAndLinks.push(entry);
    }
  }

  for (const { path, mode, mtimeMs } of folders) {
    const old = existing.entries.get(path);
    let modeDuringCopy = archivedMode(mode) | OWNER_ACCESS;
    if (old?.kind === "directory") {
      const isSame = old.mode === archivedMode(mode) && archivedSeconds(old.mtimeMs) === archivedSeconds(mtimeMs);
      if (isSame && !receivesEntries.has(path)) continue;
      modeDuringCopy = receivesEntries.has(path) ? old.mode | OWNER_ACCESS : old.mode;
      if (modeDuringCopy !== old.mode) plan.unwritableFolders.push(old);
    }
    const changesMode = modeDuringCopy !== archivedMode(mode);
    plan.foldersToFinish.push({ kind: "directory", path, mode: archivedMode(mode), mtimeMs, changesMode });
  }
  return plan;
}
