import { buffer } from "node:stream/consumers";
import { EXISTING_GIT } from "../git/outside-git.ts";
import { throwUnlessPathError } from "../tree/path-errors.ts";
import { forEachConcurrently } from "./concurrency.ts";
import type { CopyContext } from "./copy-context.ts";
import { absolutePathOf, type Endpoint } from "./endpoint.ts";
import type { ListedEntry } from "./listed-entry.ts";
import { readEntries } from "./read-entries.ts";

/** Matches the path of a reflog of HEAD or a branch, including those of submodules and linked worktrees. */
const REFLOG = /\/logs\/(HEAD$|refs\/heads\/)/;
/** Reflogs are compared in memory. This limit allows about 300,000 lines. */
const MAX_REFLOG_BYTES = 64 * 2 ** 20;

/** How a copy treats the git directories that exist at the destination. */
interface GitUpdates {
  /** The source entries that must not be sent. */
  skipped: Set<ListedEntry>;
  /** Loose refs to delete at the destination. The source has packed them, and they would override the packed values. */
  staleRefs: string[];
}

/** Decides which git directories from `findInExistingGit` to update. Others that differ are reported as unwritten. */
export async function planGitUpdates(
  context: CopyContext,
  groups: ReadonlyMap<string, ListedEntry[]>,
  { unchanged, updateGit }: { unchanged: ReadonlySet<string>; updateGit: boolean },
): Promise<GitUpdates> {
  const { existing, stats } = context;
  const updates: GitUpdates = { skipped: new Set(), staleRefs: [] };
  for (const [gitDir, entries] of groups) {
    const differing = entries.filter(({ path, kind }) =>
      kind === "directory" ? existing.get(path)?.kind !== kind : kind !== "other" && !unchanged.has(path),
    );
    if (updateGit && existing.has(gitDir) && (await losesNoCommit(gitDir, entries, differing, context))) {
      for (const ref of staleRefsOf(gitDir, entries, existing)) updates.staleRefs.push(ref);
      continue;
    }
    for (const entry of entries) updates.skipped.add(entry);
    if (differing.length > 0) stats.recordUnwritten(gitDir, EXISTING_GIT);
    else stats.unchanged += entries.filter(({ path }) => unchanged.has(path)).length;
  }
  return updates;
}

/** Call this after the transfer, so that packed-refs has arrived and no ref is ever missing. */
export async function removeStaleRefs({ to, stats, signal }: CopyContext, refs: readonly string[]): Promise<void> {
  if (stats.unwritten.some(({ relativePath }) => relativePath.endsWith("/packed-refs"))) return;
  await forEachConcurrently(refs, async (ref) => {
    const removal = await to.files.remove(absolutePathOf(to, ref), { force: true, abortSignal: signal });
    if (removal.ok) return;
    throwUnlessPathError(removal.error);
    stats.recordUnwritten(ref, removal.error.code, removal.error.reason);
  });
}

/**
 * Whether the destination's git directory is an earlier state of the source's, so that an update loses no commit. That
 * holds if it is a subset (left by an interrupted copy), or if the source has the last entry of each of its reflogs.
 * Git is not run.
 */
async function losesNoCommit(
  gitDir: string,
  entries: readonly ListedEntry[],
  differing: readonly ListedEntry[],
  { from, to, existing, signal }: CopyContext,
): Promise<boolean> {
  const replaced = differing.flatMap(({ path }) => existing.get(path) ?? []);
  const isReflog = ({ path, kind }: ListedEntry): boolean => kind === "file" && REFLOG.test(path.slice(gitDir.length));
  const sourceReflogs = entries.filter(isReflog);
  if (!existing.has(`${gitDir}/logs/HEAD`)) {
    // Without reflogs, the destination must be a subset of the source, or a repository with no commits.
    if (replaced.length === 0) return true;
    if (existing.get(`${gitDir}/refs/heads`)?.kind !== "directory") return false;
    return ![...existing.values()].some(({ path, kind }) => kind === "file" && isRef(path, gitDir));
  }
  if (!sourceReflogs.some(({ path }) => path === `${gitDir}/logs/HEAD`)) return false;
  const destinationReflogs = replaced.filter(isReflog);
  if (destinationReflogs.length === 0) return true;
  if ([...sourceReflogs, ...destinationReflogs].reduce((sum, { size }) => sum + size, 0) > MAX_REFLOG_BYTES)
    return false;

  const [sourceLogs, destinationLogs] = await Promise.all([
    readTexts(from, sourceReflogs, signal),
    readTexts(to, destinationReflogs, signal),
  ]);
  const sourceCommits = new Set([...sourceLogs.values()].flatMap((log) => log.split("\n").map(newCommitOf)));
  return destinationReflogs.every(({ path }) => {
    const lastLine = destinationLogs.get(path)?.trimEnd().split("\n").at(-1);
    if (lastLine === undefined) return false;
    // A branch that was deleted and recreated has a new reflog, so look for its commit in all the source's reflogs.
    return path.endsWith("/logs/HEAD")
      ? sourceLogs.get(path)?.includes(lastLine)
      : sourceCommits.has(newCommitOf(lastLine));
  });
}

const isRef = (path: string, gitDir: string): boolean =>
  path.startsWith(`${gitDir}/refs/`) || path === `${gitDir}/packed-refs`;

/** A reflog's line starts with the old commit and the new one. */
const newCommitOf = (line: string): string | undefined => line.split(" ", 2)[1];

async function readTexts(
  endpoint: Endpoint,
  files: readonly ListedEntry[],
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  let bytesLeft = MAX_REFLOG_BYTES;
  for await (const entry of readEntries(endpoint, files, { signal, skip: () => {} })) {
    if (entry.kind !== "file" || (bytesLeft -= entry.size) < 0) break;
    const content = entry.content instanceof Uint8Array ? Buffer.from(entry.content) : await buffer(entry.content);
    texts.set(entry.path, content.toString("latin1"));
  }
  return texts;
}

/** Finds the destination's loose refs that the source has packed: it has their reflog, but no loose ref file. */
function staleRefsOf(
  gitDir: string,
  entries: readonly ListedEntry[],
  existing: ReadonlyMap<string, ListedEntry>,
): string[] {
  const sourcePaths = new Set(entries.map(({ path }) => path));
  return entries.flatMap(({ path, kind }) => {
    const at = path.indexOf("/logs/refs/", gitDir.length);
    if (kind !== "file" || at < 0 || !sourcePaths.has(`${path.slice(0, at)}/packed-refs`)) return [];
    const ref = path.slice(0, at) + path.slice(at + "/logs".length);
    return !sourcePaths.has(ref) && existing.get(ref)?.kind === "file" ? [ref] : [];
  });
}
