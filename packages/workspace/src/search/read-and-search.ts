import { FileError, unwrap } from "@execenv/core";
import { leaveOut } from "../tree/index.ts";
import { FileScan } from "./file-scan.ts";
import { LineSplitter } from "./line-splitter.ts";
import type { Findings, GrepMatch, Query, SearchedFile } from "./query.ts";

const OVERLAPPING_READS = 16;
/** A larger file is streamed, which takes a channel of its own on most lanes. */
const MAX_WHOLE_BYTES = 1024 * 1024;

/** Searches by file calls alone. It starts on no further file once those before it have enough matches. */
export async function readAndSearch(query: Query, files: readonly SearchedFile[], findings: Findings): Promise<void> {
  const waiting = files.values();
  let found = 0;
  const work = async (): Promise<void> => {
    for (const file of waiting) {
      if (found >= findings.limit) return;
      try {
        const matches = await searchFile(query, file, findings.limit - found);
        findings.set(file, matches);
        found += matches.length;
      } catch (thrown) {
        if (!(thrown instanceof FileError)) throw thrown;
        leaveOut(query.budget, file.relativePath, thrown);
      }
    }
  };
  await Promise.all(Array.from({ length: OVERLAPPING_READS }, work));
}

async function searchFile(query: Query, file: SearchedFile, limit: number): Promise<GrepMatch[]> {
  const { env, budget } = query;
  const chunks =
    file.size > MAX_WHOLE_BYTES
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
