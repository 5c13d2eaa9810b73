import { type ExecutionEnv, type FileResult, unwrap } from "@execenv/core";
import type { Budget } from "../budget.ts";
import { parseIndex, withoutDeleted } from "./index-file.ts";
import { readUpTo } from "./read-file.ts";
import type { Settings } from "./settings.ts";
import { TrackedPaths } from "./tracked-paths.ts";

/** Some two million files. */
const MAX_INDEX_BYTES = 256 * 2 ** 20;
/** An index up to this size is fetched before it is known to be needed, and is not worth keeping. */
const SMALL_INDEX_BYTES = 128 * 1024;
const MAX_KEPT_INDEXES = 4;
/** An index ends in a checksum of all that it holds, of at least this length. */
const CHECKSUM_BYTES = 20;

interface KeptIndex {
  size: number;
  checksum: Buffer;
  ignoreCase: boolean;
  tracked: TrackedPaths;
}

/** Large indexes by their paths, so that the next search fetches only a checksum. They go with their env. */
const keptByEnv = new WeakMap<ExecutionEnv, Map<string, KeptIndex>>();

/** Reads one repository's index, for one job. */
export class IndexReader {
  readonly #env: ExecutionEnv;
  readonly #gitDirectory: string;
  readonly #path: string;
  readonly #budget: Budget;
  readonly #kept: KeptIndex | undefined;
  #firstRead: FileResult<Buffer> | undefined;

  constructor(env: ExecutionEnv, gitDirectory: string, budget: Budget) {
    this.#env = env;
    this.#gitDirectory = gitDirectory;
    this.#path = `${gitDirectory}/index`;
    this.#budget = budget;
    this.#kept = keptByEnv.get(env)?.get(this.#path);
  }

  /** Starts the part of the reading that is cheap, so that its round trip overlaps with others. */
  prefetch(): void {
    const start = this.#kept ? this.#kept.size - CHECKSUM_BYTES : 0;
    this.#firstRead = this.#fetch(this.#path, this.#kept ? CHECKSUM_BYTES : SMALL_INDEX_BYTES, start);
    // It may never be awaited.
    this.#firstRead.catch(() => {});
  }

  /** Throws the `FileError` of an index that is missing, damaged or cannot be read. */
  async read({ hashBytes, ignoreCase }: Settings): Promise<TrackedPaths> {
    const kept = this.#kept;
    if (kept && !this.#firstRead) this.prefetch();
    const first = await this.#firstRead;
    if (kept?.ignoreCase === ignoreCase && first?.ok && first.value.equals(kept.checksum)) return kept.tracked;

    const isWhole = first !== undefined && !kept && (first.ok || first.error.code !== "too_large");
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
    // With index.skipHash, git writes zeros there.
    if ((shared || bytes.length > SMALL_INDEX_BYTES) && checksum.some(Boolean))
      this.#keep({ size: bytes.length, checksum, ignoreCase, tracked });
    return tracked;
  }

  #fetch(path: string, maxBytes: number, start: number = 0): FileResult<Buffer> {
    return readUpTo(this.#env, path, { start, maxBytes }, this.#budget.signal);
  }

  #keep(index: KeptIndex): void {
    const others = [...(keptByEnv.get(this.#env) ?? [])].filter(([path]) => path !== this.#path);
    keptByEnv.set(this.#env, new Map([...others.slice(1 - MAX_KEPT_INDEXES), [this.#path, index]]));
  }
}
