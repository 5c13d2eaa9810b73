import type { GrepMatch, Query, SearchedFile } from "./query.ts";
import { readAndSearch } from "./read-and-search.ts";
import type { TargetSearch } from "./target-search.ts";

/** A batch's paths go on one command line, which Android and old kernels limit to 128 KiB. */
const MAX_BATCH_BYTES = 96 * 1024;
/** The bytes that each argument takes besides its path: "./", a NUL and a pointer. */
const ARGUMENT_OVERHEAD = 11;
const MAX_CONCURRENT_BATCHES = 3;

/** Returns the first `maxMatches` matches in the order of `files`. On timeout, returns the matches found so far. */
export async function searchFiles(
  query: Query,
  searchOnTarget: TargetSearch,
  files: readonly SearchedFile[],
  maxMatches: number,
): Promise<GrepMatch[]> {
  const byFile = new Map<SearchedFile, GrepMatch[]>();
  const matchesIn = (some: readonly SearchedFile[]): GrepMatch[] => some.flatMap((file) => byFile.get(file) ?? []);
  const pending = inBatches(files);
  // Look for one extra match, to learn whether the result is truncated.
  let wanted = maxMatches + 1;

  async function searchBatch(batch: SearchedFile[]): Promise<number> {
    const batchMatches = { byFile, limit: wanted };
    await readAndSearch(query, await searchOnTarget(batch, batchMatches), batchMatches);
    return matchesIn(batch).length;
  }

  await query.budget.runUntilTimeout(async () => {
    const running: Promise<number>[] = [];
    while (wanted > 0 && pending.length + running.length > 0) {
      for (const batch of pending.splice(0, MAX_CONCURRENT_BATCHES - running.length)) {
        const search = searchBatch(batch);
        // Avoid an unhandled rejection: the search is awaited later, or aborted when the operation ends.
        search.catch(() => {});
        running.push(search);
      }
      const found = await running.shift();
      wanted -= found ?? 0;
    }
  });

  const matches = matchesIn(files);
  if (matches.length > maxMatches) query.budget.recordLimit("matches");
  return matches.slice(0, maxMatches);
}

function inBatches(files: readonly SearchedFile[]): SearchedFile[][] {
  const batches: SearchedFile[][] = [];
  let room = 0;
  for (const file of files) {
    const bytes = Buffer.byteLength(file.relativePath) + ARGUMENT_OVERHEAD;
    if (bytes > room) {
      batches.push([]);
      room = MAX_BATCH_BYTES;
    }
    batches.at(-1)?.push(file);
    room -= bytes;
  }
  return batches;
}
