import { type ExecutionEnv, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { type CopyOptions, type CopyProgress, type CopyResult, copyTree, type Unwritten } from "@execenv/workspace";
import { megabytes } from "../output/format.ts";
import { reportProgress, withProgress } from "../output/progress.ts";
import { complain } from "../output/write.ts";
import { findDeniedLinks } from "./denied-links.ts";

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
  const deniedLinks = await findDeniedLinks(from, to, options);
  const exclude = [...(options.exclude ?? []), ...deniedLinks.map(({ target }) => exactGlob(target))];
  const copying = () => copyTree(from.env, from.path, to.env, to.path, { ...options, exclude, onProgress });
  const result = unwrap(await withProgress("Listing what to copy", copying));
  // The repositories come first, so that a long list does not hide them.
  const problems = [
    ...result.unwritten.filter(isExistingGit).map((entry) => describeLeftGit(entry, options)),
    ...result.unreadable.map(({ relativePath, code }) => `Could not read ${show(relativePath)}: ${code}.`),
    ...result.unwritten.filter((entry) => !isExistingGit(entry)).map(describeUnwritten),
    ...deniedLinks.map(({ link, target }) => `Left out ${show(target)}, to which the denied ${show(link)} leads.`),
    ...(result.ranOut
      ? [`The copy has reached its limit of ${result.ranOut}. Leave something out with --exclude.`]
      : []),
    ...result.special.map((path) => `Skipped ${show(path)}, which is a FIFO, socket or device.`),
  ];
  for (const problem of problems.slice(0, MAX_NAMED)) await complain(problem);
  if (problems.length > MAX_NAMED) await complain(`There are ${problems.length - MAX_NAMED} more such entries.`);
  return result;
}

/** The glob of `exclude` that matches this relative path and no other. */
export function exactGlob(path: string): string {
  return `/${path.replace(/[*?[\]{}\\]/g, "\\$&")}`;
}

export const isExistingGit = ({ code }: Unwritten): boolean => code === "existing_git";

export const isDenied = ({ code, reason }: Unwritten): boolean => code === "policy_denied" && reason === "denied";

/** Whether all arrived, but for the entries that `isExpected` accepts. */
export function isCompleteExcept(result: CopyResult, isExpected: (entry: Unwritten) => boolean): boolean {
  return result.ranOut === undefined && result.unreadable.length === 0 && result.unwritten.every(isExpected);
}

function describeLeftGit({ relativePath }: Unwritten, { updateGit }: CopyOptions): string {
  const why = updateGit
    ? "it may have commits that the source lacks. To replace it, remove it there first."
    : "a copy out of a lane never changes a repository's own files. To get its commits, copy to a new folder.";
  return `Left ${show(relativePath)} as it is at the destination: ${why}`;
}

function describeUnwritten(entry: Unwritten): string {
  const path = show(entry.relativePath);
  return isDenied(entry)
    ? `Left out ${path}, which the lane's policy denies.`
    : `Could not write ${path}: ${entry.code}.`;
}
