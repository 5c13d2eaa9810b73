import { Findings, type GrepMatch, type Query, type SearchedFile } from "./query.ts";
import { readAndSearch } from "./read-and-search.ts";
import type { TargetSearch } from "./target-search.ts";

/** A batch's paths become one command line, for which Android and old kernels have 128 KiB. */
const MAX_BATCH_BYTES = 96 * 1024;
/** The "./", the NUL and the pointer of an argument. */
const ARGUMENT_OVERHEAD = 11;
const OVERLAPPING_BATCHES = 3;

/** The first `maxMatches` matches in the order of `files`, or those that were found in time. */
export async function searchFiles(
  query: Query,
  target: TargetSearch,
  files: readonly SearchedFile[],
  maxMatches: number,
): Promise<GrepMatch[]> {
  const started: Findings[] = [];
  const waiting = inBatches(files);
  // One more than is wanted shows that there are more.
  let wanted = maxMatches + 1;

  async function searchBatch(batch: SearchedFile[]): Promise<number> {
    const findings = new Findings(batch, wanted);
    started.push(findings);
    await readAndSearch(query, await target.search(batch, findings), findings);
    return findings.inOrder().length;
  }

  await query.budget.whileTimeLasts(async () => {
    const running: Promise<number>[] = [];
    while (wanted > 0 && waiting.length + running.length > 0) {
      for (const batch of waiting.splice(0, OVERLAPPING_BATCHES - running.length)) {
        const search = searchBatch(batch);
        // It is awaited in its turn, or else aborted with the job.
        search.catch(() => {});
        running.push(search);
      }
      const found = await running.shift();
      wanted -= found ?? 0;
    }
  });

  const matches = started.flatMap((findings) => findings.inOrder());
  if (matches.length > maxMatches) query.budget.runOut("matches");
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
