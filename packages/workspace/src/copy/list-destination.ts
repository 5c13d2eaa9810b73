import { type FileErrorCode, unwrap } from "@execenv/core";
import { requireVerdict } from "../tree/failures.ts";
import { type Listed, listedAs } from "./listed.ts";
import type { Destination } from "./open-places.ts";
import { eachOverlapped, inLevels } from "./overlap.ts";
import { pathIn } from "./place.ts";

/** One walk is tried on a destination that has at most this many entries more than twice the source's. */
const SPARE_ENTRIES = 10_000;

/** What is already at the destination: at least every entry that has the path of one of the source's. */
export interface Present {
  entries: Map<string, Listed>;
  /** Folders that cannot be listed. Nothing is written in them, since they may hold links. */
  unknown: Map<string, FileErrorCode>;
}

export async function listDestination(
  destination: Destination,
  source: readonly Listed[],
  abortSignal: AbortSignal,
): Promise<Present> {
  const present: Present = { entries: new Map(), unknown: new Map() };
  if (destination.isNew) return present;

  const { env, root } = destination;
  const walked = unwrap(await env.walk(root, { maxEntries: 2 * source.length + SPARE_ENTRIES, abortSignal }));
  const add = (entry: Listed): unknown => present.entries.set(entry.path, entry);
  if (walked.complete) {
    const start = root === "/" ? 1 : root.length + 1;
    for (const info of walked.entries) add(listedAs(info.path.slice(start), info));
    return present;
  }

  // The destination has much else, or a closed folder. Only the folders that both have are looked into.
  for (const info of unwrap(await env.listDir(root, abortSignal))) add(listedAs(info.name, info));
  for (const level of inLevels(source.filter(({ kind }) => kind === "directory"))) {
    const shared = level.filter(({ path }) => present.entries.get(path)?.kind === "directory");
    await eachOverlapped(shared, async ({ path }) => {
      const listing = await env.listDir(pathIn(destination, path), abortSignal);
      if (listing.ok) for (const info of listing.value) add(listedAs(`${path}/${info.name}`, info));
      else {
        requireVerdict(listing.error);
        present.unknown.set(path, listing.error.code);
      }
    });
  }
  return present;
}
