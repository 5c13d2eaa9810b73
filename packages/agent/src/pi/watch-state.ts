import { type ExecutionEnv, FileError, type FileInfo, unwrap } from "@execenv/core";
import { STAGE_PREFIX } from "@execenv/core/adapter";
import { walkTree } from "@execenv/workspace";
import { followLinks } from "../follow-links.ts";
import { globsForNames } from "./exact-names.ts";

/** pi's `WatchTarget`. */
export interface PiWatchTarget {
  path: string;
  recursive?: boolean;
  exclude?: { hidden?: boolean; names?: readonly string[] };
}

/** The metadata of each watched path. A folder's size and time are 0, because excluded entries also change them. */
export type WatchState = Map<string, FileInfo>;

const MAX_ENTRIES = 50_000;
const MISSING_CODES = new Set(["not_found", "not_directory"]);

/** Reads the metadata of the targets, whose paths must be absolute. Links below a target are not followed. */
export async function readWatchState(
  env: ExecutionEnv,
  targets: readonly PiWatchTarget[],
  abortSignal: AbortSignal | undefined,
): Promise<WatchState> {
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
  if (!info.ok && MISSING_CODES.has(info.error.code)) return [];
  const own = { ...unwrap(info), path };
  if (own.kind !== "directory") return [own];
  const walked = await walkTree(env, path, {
    maxDepth: recursive ? undefined : 1,
    exclude: [exclude?.hidden ? ".*" : `${STAGE_PREFIX}*`, ...globsForNames(exclude?.names ?? [])],
    maxEntries: MAX_ENTRIES,
    abortSignal,
  });
  if (!walked.ok && MISSING_CODES.has(walked.error.code)) return [];
  const { entries, ranOut } = unwrap(walked);
  if (ranOut === undefined) return [own, ...entries];
  throw new FileError("invalid", `${path} has over ${MAX_ENTRIES} entries, too many to watch. Exclude some.`, { path });
}
