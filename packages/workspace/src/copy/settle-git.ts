import { buffer } from "node:stream/consumers";
import { EXISTING_GIT } from "../git/surroundings.ts";
import { requireVerdict } from "../tree/failures.ts";
import type { Listed } from "./listed.ts";
import { eachOverlapped } from "./overlap.ts";
import { type Place, pathIn } from "./place.ts";
import { readEntries } from "./read-entries.ts";
import type { Tally } from "./tally.ts";

/** A reflog of HEAD or of a branch, also of a submodule or a linked worktree. */
const REFLOG = /\/logs\/(HEAD$|refs\/heads\/)/;
/** Reflogs are compared in memory. This is some 300,000 lines. */
const MAX_REFLOG_BYTES = 64 * 2 ** 20;

interface Ends {
  from: Place;
  to: Place;
  present: ReadonlyMap<string, Listed>;
  unchanged: ReadonlySet<string>;
  /** Whether the source is trusted with the destination's hooks and settings. */
  updateGit: boolean;
}

/** What a copy does about the git directories that the destination has. */
interface Settlement {
  /** The source's entries that are not to be sent. */
  withheld: Set<Listed>;
  /** Loose refs that the source has since packed. At the destination they would hide the newer, packed values. */
  staleRefs: string[];
}

/** Decides for each group of `findInExistingGit`. One that is left although it differs is named, once. */
export async function settleGit(
  groups: ReadonlyMap<string, Listed[]>,
  ends: Ends,
  tally: Tally,
  signal: AbortSignal,
): Promise<Settlement> {
  const { present, unchanged, updateGit } = ends;
  const settlement: Settlement = { withheld: new Set(), staleRefs: [] };
  for (const [top, entries] of groups) {
    const differing = entries.filter(({ path, kind }) =>
      kind === "directory" ? present.get(path)?.kind !== kind : kind !== "other" && !unchanged.has(path),
    );
    if (updateGit && present.has(top) && (await losesNoCommit(top, entries, differing, ends, signal))) {
      for (const ref of staleRefsOf(top, entries, present)) settlement.staleRefs.push(ref);
      continue;
    }
    for (const entry of entries) settlement.withheld.add(entry);
    if (differing.length > 0) tally.refused(top, EXISTING_GIT);
    else tally.unchanged += entries.filter(({ path }) => unchanged.has(path)).length;
  }
  return settlement;
}

/** Comes after the transfer, so that the refs are never missing. */
export async function removeStaleRefs(
  to: Place,
  refs: readonly string[],
  tally: Tally,
  abortSignal: AbortSignal,
): Promise<void> {
  if (tally.unwritten.some(({ relativePath }) => relativePath.endsWith("/packed-refs"))) return;
  await eachOverlapped(refs, async (ref) => {
    const removal = await to.files.remove(pathIn(to, ref), { force: true, abortSignal });
    if (removal.ok) return;
    requireVerdict(removal.error);
    tally.refused(ref, removal.error.code, removal.error.reason);
  });
}

/**
 * Whether the destination's git directory is an earlier state of the source's: either a part of it, as a copy that was
 * cut short leaves, or one whose reflogs end in steps that the source has taken too. It runs no git.
 */
async function losesNoCommit(
  top: string,
  entries: readonly Listed[],
  differing: readonly Listed[],
  { from, to, present }: Ends,
  signal: AbortSignal,
): Promise<boolean> {
  const replaced = differing.flatMap(({ path }) => present.get(path) ?? []);
  const isReflog = ({ path, kind }: Listed): boolean => kind === "file" && REFLOG.test(path.slice(top.length));
  const ours = entries.filter(isReflog);
  if (!present.has(`${top}/logs/HEAD`)) {
    // Without reflogs it must be a part of the source's, or a repository that has no commit yet.
    if (replaced.length === 0) return true;
    if (present.get(`${top}/refs/heads`)?.kind !== "directory") return false;
    return ![...present.values()].some(({ path, kind }) => kind === "file" && isRef(path, top));
  }
  if (!ours.some(({ path }) => path === `${top}/logs/HEAD`)) return false;
  const theirs = replaced.filter(isReflog);
  if (theirs.length === 0) return true;
  if ([...ours, ...theirs].reduce((sum, { size }) => sum + size, 0) > MAX_REFLOG_BYTES) return false;

  const [ourLogs, theirLogs] = await Promise.all([readTexts(from, ours, signal), readTexts(to, theirs, signal)]);
  const known = new Set([...ourLogs.values()].flatMap((log) => log.split("\n").map(newCommitOf)));
  return theirs.every(({ path }) => {
    const lastStep = theirLogs.get(path)?.trimEnd().split("\n").at(-1);
    if (lastStep === undefined) return false;
    // A branch that was deleted and made again has a new reflog, so its commit is looked for in all of them.
    return path.endsWith("/logs/HEAD") ? ourLogs.get(path)?.includes(lastStep) : known.has(newCommitOf(lastStep));
  });
}

const isRef = (path: string, top: string): boolean => path.startsWith(`${top}/refs/`) || path === `${top}/packed-refs`;

/** A reflog's line starts with the old commit and the new one. */
const newCommitOf = (line: string): string | undefined => line.split(" ", 2)[1];

async function readTexts(place: Place, files: readonly Listed[], signal: AbortSignal): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  let bytesLeft = MAX_REFLOG_BYTES;
  for await (const entry of readEntries(place, files, { signal, skip: () => {} })) {
    if (entry.kind !== "file" || (bytesLeft -= entry.size) < 0) break;
    const content = entry.content instanceof Uint8Array ? Buffer.from(entry.content) : await buffer(entry.content);
    texts.set(entry.path, content.toString("latin1"));
  }
  return texts;
}

/** A ref that has a reflog but no file of its own is in `packed-refs`. */
function staleRefsOf(top: string, entries: readonly Listed[], present: ReadonlyMap<string, Listed>): string[] {
  const sent = new Set(entries.map(({ path }) => path));
  return entries.flatMap(({ path, kind }) => {
    const at = path.indexOf("/logs/refs/", top.length);
    if (kind !== "file" || at < 0 || !sent.has(`${path.slice(0, at)}/packed-refs`)) return [];
    const ref = path.slice(0, at) + path.slice(at + "/logs".length);
    return !sent.has(ref) && present.get(ref)?.kind === "file" ? [ref] : [];
  });
}
