import { type ExecutionEnv, type FileResult, unwrap } from "@execenv/core";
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

/** Reads one repository's index, for one operation. */
export class IndexReader {
  readonly #env: ExecutionEnv;
  readonly #gitDirectory: string;
  readonly #path: string;
  readonly #budget: Budget;
  readonly #cached: CachedIndex | undefined;
  #firstRead: FileResult<Buffer> | undefined;

  constructor(env: ExecutionEnv, gitDirectory: string, budget: Budget) {
    this.#env = env;
    this.#gitDirectory = gitDirectory;
    this.#path = `${gitDirectory}/index`;
    this.#budget = budget;
    this.#cached = cacheByEnv.get(env)?.get(this.#path);
  }

  /** Starts reading a small index, or the checksum of a cached one, so that this round trip overlaps with others. */
  prefetch(): void {
    const start = this.#cached ? this.#cached.size - CHECKSUM_BYTES : 0;
    this.#firstRead = this.#fetch(this.#path, this.#cached ? CHECKSUM_BYTES : SMALL_INDEX_BYTES, start);
    // Avoid an unhandled rejection if the index turns out not to be needed.
    this.#firstRead.catch(() => {});
  }

  /** Throws a `FileError` if the index is missing, damaged or unreadable. */
  async read({ hashBytes, ignoreCase }: Settings): Promise<TrackedPaths> {
    const cached = this.#cached;
    if (cached && !this.#firstRead) this.prefetch();
    const first = await this.#firstRead;
    if (cached?.ignoreCase === ignoreCase && first?.ok && first.value.equals(cached.checksum)) return cached.tracked;

    const isWhole = first !== undefined && !cached && (first.ok || first.error.code !== "too_large");
    const bytes = unwrap(isWhole ? first : await this.#fetch(this.#path, MAX_INDEX_BYTES));
    const { paths: own, shared } = await parseIndex(bytes, hashBytes, this.#budget);
    let paths = own;
    if (shared) {
      const sharedBytes = unwrap(await this.#fetch(`${this.#gitDirectory}/sharedindex.${shared.id}`, MAX_INDEX_BYTES));
      const base = await parseIndex(sharedBytes, hashBytes, this.#budget);
      paths = withoutDeleted(base.paths, shared.deleted).concat(own).sort();
    }
    const tracked = new TrackedPaths(paths, ignoreCase);
    const checksum = Buffer.from(bytes.subarray(-CHECKSUM_BYTES));
    // With index.skipHash, git writes a checksum of zeros, which cannot validate a cached copy.
    if ((shared || bytes.length > SMALL_INDEX_BYTES) && checksum.some(Boolean))
      this.#addToCache({ size: bytes.length, checksum, ignoreCase, tracked });
    return tracked;
  }

  #fetch(path: string, maxBytes: number, start: number = 0): FileResult<Buffer> {
    return readUpTo(this.#env, path, { start, maxBytes }, this.#budget.signal);
  }

  #addToCache(index: CachedIndex): void {
    const others = [...(cacheByEnv.get(this.#env) ?? [])].filter(([path]) => path !== this.#path);
    cacheByEnv.set(this.#env, new Map([...others.slice(1 - MAX_CACHED_INDEXES), [this.#path, index]]));
  }
}
