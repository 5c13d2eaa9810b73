import { type ExecutionEnv, unwrap } from "@execenv/core";
import type { Budget } from "../budget.ts";
import { parseIndex, withoutDeleted } from "./index-file.ts";
import { readUpTo } from "./read-file.ts";
import type { Settings } from "./settings.ts";
import { TrackedPaths } from "./tracked-paths.ts";

/** Enough for about two million files. */
const MAX_INDEX_BYTES = 256 * 2 ** 20;
/** An index up to this size is prefetched, and is not cached. */
const SMALL_INDEX_BYTES = 128 * 1024;
const MAX_CACHED_INDEXES = 4;
/** An index ends with a checksum of its content, which has at least this many bytes. */
const CHECKSUM_BYTES = 20;

interface CachedIndex {
  size: number;
  checksum: Buffer;
  ignoreCase: boolean;
  tracked: TrackedPaths;
}

/** Each env's cache of large indexes, by path. A later search reads only the checksum to validate the cached copy. */
const cacheByEnv = new WeakMap<ExecutionEnv, Map<string, CachedIndex>>();

/**
 * Returns a function that reads one repository's index, and throws a `FileError` if it is missing, damaged or
 * unreadable. With `prefetch`, the first read starts at once, so that its round trip overlaps with others.
 */
export function openIndex(
  env: ExecutionEnv,
  gitDirectory: string,
  budget: Budget,
  { prefetch }: { prefetch: boolean },
): (settings: Settings) => Promise<TrackedPaths> {
  const indexPath = `${gitDirectory}/index`;
  const cached = cacheByEnv.get(env)?.get(indexPath);
  const read = (path: string, maxBytes: number, start = 0) => readUpTo(env, path, { start, maxBytes }, budget.signal);
  const readChecksum = () => cached && read(indexPath, CHECKSUM_BYTES, cached.size - CHECKSUM_BYTES);
  const prefetched = prefetch ? (readChecksum() ?? read(indexPath, SMALL_INDEX_BYTES)) : undefined;
  // Avoid an unhandled rejection if the index turns out not to be needed.
  prefetched?.catch(() => {});

  return async ({ hashBytes, ignoreCase }) => {
    const first = await (prefetched ?? readChecksum());
    if (cached?.ignoreCase === ignoreCase && first?.ok && first.value.equals(cached.checksum)) return cached.tracked;

    const isWhole = first !== undefined && !cached && (first.ok || first.error.code !== "too_large");
    const bytes = unwrap(isWhole ? first : await read(indexPath, MAX_INDEX_BYTES));
    const { paths: own, shared } = await parseIndex(bytes, hashBytes, budget);
    let paths = own;
    if (shared) {
      const sharedBytes = unwrap(await read(`${gitDirectory}/sharedindex.${shared.id}`, MAX_INDEX_BYTES));
      const base = await parseIndex(sharedBytes, hashBytes, budget);
      paths = withoutDeleted(base.paths, shared.deleted).concat(own).sort();
    }
    const tracked = new TrackedPaths(paths, ignoreCase);
    const checksum = Buffer.from(bytes.subarray(-CHECKSUM_BYTES));
    // With index.skipHash, git writes a checksum of zeros, which cannot validate a cached copy.
    if ((shared || bytes.length > SMALL_INDEX_BYTES) && checksum.some(Boolean))
      addToCache(env, indexPath, { size: bytes.length, checksum, ignoreCase, tracked });
    return tracked;
  };
}

function addToCache(env: ExecutionEnv, path: string, index: CachedIndex): void {
  const others = [...(cacheByEnv.get(env) ?? [])].filter(([other]) => other !== path);
  cacheByEnv.set(env, new Map([...others.slice(1 - MAX_CACHED_INDEXES), [path, index]]));
}
