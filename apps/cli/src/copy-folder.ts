import { type ExecutionEnv, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { type CopyOptions, type CopyProgress, type CopyResult, copyTree } from "@execenv/workspace";
import { megabytes } from "./format.ts";
import { complain } from "./output.ts";
import { reportProgress, withProgress } from "./progress.ts";

const MAX_NAMED = 10;

/** One end of a copy. */
export interface End {
  env: ExecutionEnv;
  path: string;
}

/** `copyTree` with progress. What it has had to leave out is named on stderr. */
export async function copyFolder(from: End, to: End, options: CopyOptions): Promise<CopyResult> {
  const onProgress = ({ entries, totalEntries, bytes, totalBytes }: CopyProgress): void =>
    reportProgress(`Copying: ${entries} of ${totalEntries} entries, ${megabytes(bytes)} of ${megabytes(totalBytes)}`);
  const copying = () => copyTree(from.env, from.path, to.env, to.path, { ...options, onProgress });
  const result = unwrap(await withProgress("Listing what to copy", copying));
  const problems = [
    ...result.unreadable.map(({ relativePath, code }) => `Could not read ${show(relativePath)}: ${code}.`),
    ...result.unwritten.map(({ relativePath, code }) => `Could not write ${show(relativePath)}: ${code}.`),
    ...(result.ranOut
      ? [`The copy has reached its limit of ${result.ranOut}. Leave something out with --exclude.`]
      : []),
    ...result.special.map((path) => `Skipped ${show(path)}, which is a FIFO, socket or device.`),
  ];
  for (const problem of problems.slice(0, MAX_NAMED)) await complain(problem);
  if (problems.length > MAX_NAMED) await complain(`There are ${problems.length - MAX_NAMED} more such entries.`);
  return result;
}
