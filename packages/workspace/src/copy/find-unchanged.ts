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
  for (const entry of source) {
    const there = present.get(entry.path);
    if (there?.kind !== entry.kind) continue;
    if (entry.kind === "symlink") doubtful.push(entry);
    if (entry.kind !== "file" || there.size !== entry.size || there.mode !== keptMode(entry.mode)) continue;
    if (!trustsTimes) doubtful.push(entry);
    else if (keptSeconds(there.mtimeMs) === keptSeconds(entry.mtimeMs)) unchanged.add(entry.path);
  }

  const [ours, theirs] = await Promise.all([
    fingerprintsOf(from, doubtful, signal),
    fingerprintsOf(to, doubtful, signal),
  ]);
  for (const { path } of doubtful) if (ours.has(path) && ours.get(path) === theirs.get(path)) unchanged.add(path);
  return unchanged;
}
