import { keptMode, keptSeconds } from "../archive/entry.ts";
import { fingerprintsOf } from "./fingerprints.ts";
import type { Listed } from "./listed.ts";
import type { Place } from "./place.ts";

interface Comparison {
  from: Place;
  to: Place;
  source: readonly Listed[];
  present: ReadonlyMap<string, Listed>;
  byContent: boolean;
}

/** The paths of the files and links that the destination already has as they are in the source. */
export async function findUnchanged(
  { from, to, source, present, byContent }: Comparison,
  signal: AbortSignal,
): Promise<Set<string>> {
  // File calls set no times, so at such a destination a time says nothing.
  const trustsTimes = !byContent && to.tar !== undefined;
  const unchanged = new Set<string>();
  const doubtful: Listed[] = [];
  const sameTime: Listed[] = [];
  for (const entry of source) {
    const there = present.get(entry.path);
    if (there?.kind !== entry.kind) continue;
    if (entry.kind === "symlink") doubtful.push(entry);
    if (entry.kind !== "file" || there.size !== entry.size || there.mode !== keptMode(entry.mode)) continue;
    if (!trustsTimes) doubtful.push(entry);
    else if (keptSeconds(there.mtimeMs) === keptSeconds(entry.mtimeMs)) sameTime.push(entry);
  }
  const racySecond = latestPastSecond(sameTime);
  for (const entry of sameTime) {
    if (keptSeconds(entry.mtimeMs) >= racySecond) doubtful.push(entry);
    else unchanged.add(entry.path);
  }

  const [ours, theirs] = await Promise.all([
    fingerprintsOf(from, doubtful, signal),
    fingerprintsOf(to, doubtful, signal),
  ]);
  for (const { path } of doubtful) if (ours.has(path) && ours.get(path) === theirs.get(path)) unchanged.add(path);
  return unchanged;
}

/**
 * An edit keeps a file's time only if it falls in the second in which an earlier copy read that file. No file of that
 * copy was newer, so only those of the latest second need their content compared. A time in the future says nothing.
 */
function latestPastSecond(files: readonly Listed[]): number {
  const now = keptSeconds(Date.now());
  const seconds = files.map(({ mtimeMs }) => keptSeconds(mtimeMs));
  return seconds.reduce((latest, second) => (second <= now ? Math.max(latest, second) : latest), 0);
}
