import { type FileErrorCode, unwrap } from "@execenv/core";
import { throwUnlessPathError } from "../tree/path-errors.ts";
import { forEachConcurrently, groupByDepth } from "./concurrency.ts";
import { absolutePathOf } from "./endpoint.ts";
import { type ListedEntry, toListedEntry } from "./listed-entry.ts";
import type { Destination } from "./open-endpoints.ts";

/** The destination is listed in one walk if it has at most twice the source's entries, plus this many. */
const SPARE_ENTRIES = 10_000;

/** The destination's existing entries. It includes at least every entry whose path is also in the source. */
export interface DestinationListing {
  entries: Map<string, ListedEntry>;
  /** Folders that could not be listed. Nothing is written in them, because they may contain symbolic links. */
  unlistable: Map<string, FileErrorCode>;
}

export async function listDestination(
  destination: Destination,
  source: readonly ListedEntry[],
  abortSignal: AbortSignal,
): Promise<DestinationListing> {
  const existing: DestinationListing = { entries: new Map(), unlistable: new Map() };
  if (destination.isNew) return existing;

  const { env, root } = destination;
  const walked = unwrap(await env.walk(root, { maxEntries: 2 * source.length + SPARE_ENTRIES, abortSignal }));
  const add = (entry: ListedEntry): unknown => existing.entries.set(entry.path, entry);
  if (walked.complete) {
    const start = root === "/" ? 1 : root.length + 1;
    for (const info of walked.entries) add(toListedEntry(info.path.slice(start), info));
    return existing;
  }

  // The destination is much larger, or has an unreadable folder. List only the folders that the source also has.
  for (const info of unwrap(await env.listDir(root, abortSignal))) add(toListedEntry(info.name, info));
  for (const level of groupByDepth(source.filter(({ kind }) => kind === "directory"))) {
    const shared = level.filter(({ path }) => existing.entries.get(path)?.kind === "directory");
    await forEachConcurrently(shared, async ({ path }) => {
      const listing = await env.listDir(absolutePathOf(destination, path), abortSignal);
      if (listing.ok) for (const info of listing.value) add(toListedEntry(`${path}/${info.name}`, info));
      else {
        throwUnlessPathError(listing.error);
        existing.unlistable.set(path, listing.error.code);
      }
    });
  }
  return existing;
}
