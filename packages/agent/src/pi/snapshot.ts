import { type ExecutionEnv, FileError, type FileInfo, unwrap } from "@execenv/core";
import { STAGE_PREFIX } from "@execenv/core/adapter";
import { walkTree } from "@execenv/workspace";
import { followLinks } from "../follow-links.ts";
import { exactNames } from "./exact-names.ts";

/** pi's `WatchTarget`. */
export interface PiWatchTarget {
  path: string;
  recursive?: boolean;
  exclude?: { hidden?: boolean; names?: readonly string[] };
}

/** What was at each watched path. A folder's size and time are 0, since excluded entries change them too. */
export type Snapshot = Map<string, FileInfo>;

const MAX_ENTRIES = 50_000;
const ABSENT = new Set(["not_found", "not_directory"]);

/** Looks at targets whose paths are absolute. One that is a link is followed, and no link below it. */
export async function takeSnapshot(
  env: ExecutionEnv,
  targets: readonly PiWatchTarget[],
  abortSignal: AbortSignal | undefined,
): Promise<Snapshot> {
  const entries = (await Promise.all(targets.map((target) => entriesOf(env, target, abortSignal)))).flat();
  return new Map(
    entries.map((entry) => [entry.path, entry.kind === "directory" ? { ...entry, size: 0, mtimeMs: 0 } : entry]),
  );
}

async function entriesOf(
  env: ExecutionEnv,
  { path, recursive, exclude }: PiWatchTarget,
  abortSignal: AbortSignal | undefined,
): Promise<FileInfo[]> {
  const info = await followLinks(env, path, abortSignal);
  if (!info.ok && ABSENT.has(info.error.code)) return [];
  const own = { ...unwrap(info), path };
  if (own.kind !== "directory") return [own];
  const walked = await walkTree(env, path, {
    maxDepth: recursive ? undefined : 1,
    exclude: [exclude?.hidden ? ".*" : `${STAGE_PREFIX}*`, ...exactNames(exclude?.names ?? [])],
    maxEntries: MAX_ENTRIES,
    abortSignal,
  });
  if (!walked.ok && ABSENT.has(walked.error.code)) return [];
  const { entries, ranOut } = unwrap(walked);
  if (ranOut === undefined) return [own, ...entries];
  throw new FileError("invalid", `${path} has over ${MAX_ENTRIES} entries, too many to watch. Exclude some.`, { path });
}
