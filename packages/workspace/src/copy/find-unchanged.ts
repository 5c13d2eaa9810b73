import { archivedMode, archivedSeconds } from "../archive/entry.ts";
import type { CopyContext } from "./copy-context.ts";
import { fingerprintsOf } from "./fingerprints.ts";
import type { ListedEntry } from "./listed-entry.ts";

/** Returns the paths of the files and links that are the same at the source and the destination. */
export async function findUnchanged(
  { from, to, existing, signal }: CopyContext,
  source: readonly ListedEntry[],
  { byContent }: { byContent: boolean },
): Promise<Set<string>> {
  // Without tar, a copy cannot set modification times, so they cannot be compared.
  const trustsTimes = !byContent && to.tar !== undefined;
  const unchanged = new Set<string>();
  const toCompare: ListedEntry[] = [];
  const sameTime: ListedEntry[] = [];
  for (const entry of source) {
    const old = existing.get(entry.path);
    if (old?.kind !== entry.kind) continue;
    if (entry.kind === "symlink") toCompare.push(entry);
    if (entry.kind !== "file" || old.size !== entry.size || old.mode !== archivedMode(entry.mode)) continue;
    if (!trustsTimes) toCompare.push(entry);
    else if (archivedSeconds(old.mtimeMs) === archivedSeconds(entry.mtimeMs)) sameTime.push(entry);
  }
  const racySecond = latestPastSecond(sameTime);
  for (const entry of sameTime) {
    if (archivedSeconds(entry.mtimeMs) >= racySecond) toCompare.push(entry);
    else unchanged.add(entry.path);
  }

  const [sourcePrints, destinationPrints] = await Promise.all([
    fingerprintsOf(from, toCompare, signal),
    fingerprintsOf(to, toCompare, signal),
  ]);
  for (const { path } of toCompare)
    if (sourcePrints.has(path) && sourcePrints.get(path) === destinationPrints.get(path)) unchanged.add(path);
  return unchanged;
}

/**
 * The newest modification time among the files, in seconds, ignoring times in the future. An edit leaves a file's time
 * unchanged only if it happens in the second in which an earlier copy read the file. No file of that copy is newer than
 * that second, so only the newest files need their content compared.
 */
function latestPastSecond(files: readonly ListedEntry[]): number {
  const now = archivedSeconds(Date.now());
  const seconds = files.map(({ mtimeMs }) => archivedSeconds(mtimeMs));
  return seconds.reduce((latest, second) => (second <= now ? Math.max(latest, second) : latest), 0);
}
