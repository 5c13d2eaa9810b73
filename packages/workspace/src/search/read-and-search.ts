import { FileError, unwrap } from "@execenv/core";
import { recordUnreadable } from "../tree/path-errors.ts";
import { FileScan } from "./file-scan.ts";
import { LineSplitter } from "./line-splitter.ts";
import type { BatchMatches, GrepMatch, Query, SearchedFile } from "./query.ts";

const MAX_CONCURRENT_READS = 16;
/** Only larger files are streamed, because on most targets a stream opens an extra channel. */
const MAX_UNSTREAMED_BYTES = 1024 * 1024;

/** Reads the files and searches them in the client. It opens no more files once there are enough matches. */
export async function readAndSearch(
  query: Query,
  files: readonly SearchedFile[],
  batchMatches: BatchMatches,
): Promise<void> {
  const pending = files.values();
  let found = 0;
  const worker = async (): Promise<void> => {
    for (const file of pending) {
      if (found >= batchMatches.limit) return;
      try {
        const matches = await searchFile(query, file, batchMatches.limit - found);
        batchMatches.byFile.set(file, matches);
        found += matches.length;
      } catch (thrown) {
        if (!(thrown instanceof FileError)) throw thrown;
        recordUnreadable(query.budget, file.relativePath, thrown);
      }
    }
  };
  await Promise.all(Array.from({ length: MAX_CONCURRENT_READS }, worker));
}

async function searchFile(query: Query, file: SearchedFile, limit: number): Promise<GrepMatch[]> {
  const { env, budget } = query;
  const chunks =
    file.size > MAX_UNSTREAMED_BYTES
      ? unwrap(await env.readStream(file.path, { abortSignal: budget.signal }))
      : [unwrap(await env.readBinaryFile(file.path, budget.signal))];
  const scan = new FileScan(query, file, limit);
  const splitter = new LineSplitter(scan, budget);
  for await (const chunk of chunks) {
    if (Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).includes(0)) return [];
    if (!scan.isDone) await splitter.push(chunk);
  }
  splitter.end();
  return scan.matches;
}
