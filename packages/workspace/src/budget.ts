import { setImmediate } from "node:timers/promises";
import type { Abortable, FileErrorCode } from "@execenv/core";
import { type OptionsOf, onAbort, rules, Timer, throwIfAborted } from "@execenv/core/adapter";
import { hasCode } from "@execenv/core/internal";
import { sortByRelativePath } from "./tree/byte-order.ts";

const DEFAULT_MAX_ENTRIES = 1_000_000;
/** How long an operation may compute before it yields to the event loop. */
const YIELD_INTERVAL_MS = 10;

export const budgetRules = {
  /** The most files, folders and links to list, not counting excluded or ignored ones. 1,000,000 by default. */
  maxEntries: rules.integer(0),
  /** The largest total size of the files that are listed, searched or copied. No limit by default. */
  maxBytes: rules.integer(0),
  /** The timeout, measured from the start of the call. No limit by default. */
  timeoutMs: rules.duration,
};

/** Limits on a whole copy, search or listing. Reaching one is not an error: the result is partial, with `ranOut`. */
export interface BudgetOptions extends Abortable, OptionsOf<typeof budgetRules> {}

/** The limit that made a result partial. More values may be added. */
export type Limit = "entries" | "bytes" | "time" | "matches" | (string & {});

/** A folder or file that was skipped because it could not be read. */
export interface Unreadable {
  /** Relative to the root of the operation, with `/` between names. */
  relativePath: string;
  code: FileErrorCode;
}

/** Tells whether the result of a copy, search or listing is complete, and if not, why. */
export interface Coverage {
  /** True only if no limit was reached and everything could be read. */
  complete: boolean;
  /** The first limit that was reached. */
  ranOut?: Limit;
  /** Sorted by path. */
  unreadable: Unreadable[];
}

/** Tracks one operation's remaining entries, bytes and time, and the paths that it could not read. */
export class Budget implements Disposable {
  readonly #stop = new AbortController();
  /** Pass this to every env call. It aborts on timeout, when the caller aborts, and when the operation ends. */
  readonly signal: AbortSignal = this.#stop.signal;
  readonly hasTimeout: boolean;
  readonly #callerSignal: AbortSignal | undefined;
  readonly #timer: Timer | undefined;
  readonly #stopListening: () => void;
  readonly #unreadable = new Map<string, FileErrorCode>();
  #entriesLeft: number;
  #bytesLeft: number;
  #ranOut: Limit | undefined;
  #nextYieldAt: number = performance.now() + YIELD_INTERVAL_MS;

  constructor({ maxEntries = DEFAULT_MAX_ENTRIES, maxBytes = Infinity, timeoutMs, abortSignal }: BudgetOptions) {
    this.hasTimeout = timeoutMs !== undefined;
    this.#entriesLeft = maxEntries;
    this.#bytesLeft = maxBytes;
    this.#callerSignal = abortSignal;
    this.#stopListening = onAbort(abortSignal, () => this.#stop.abort(abortSignal?.reason));
    this.#timer = timeoutMs === undefined ? undefined : new Timer(timeoutMs, () => this.#stop.abort());
  }

  get entriesLeft(): number {
    return this.#entriesLeft;
  }

  /** Counts one entry against `maxEntries`. At the limit, records it and returns false. */
  chargeEntry(): boolean {
    if (this.#entriesLeft === 0) return this.recordLimit("entries");
    this.#entriesLeft--;
    return true;
  }

  /** Counts bytes against `maxBytes`. If they do not all fit, counts none, records the limit and returns false. */
  chargeBytes(count: number): boolean {
    if (count > this.#bytesLeft) return this.recordLimit("bytes");
    this.#bytesLeft -= count;
    return true;
  }

  /** Records that a limit made the result partial. */
  recordLimit(limit: Limit): false {
    this.#ranOut ??= limit;
    return false;
  }

  /** Records a path that was skipped because it could not be read. */
  skipPath(relativePath: string, code: FileErrorCode): void {
    this.#unreadable.set(relativePath, code);
  }

  /** Runs `work`. On timeout, records the limit and returns `undefined`. Any other error is rethrown. */
  async runUntilTimeout<T>(work: () => Promise<T>): Promise<T | undefined> {
    try {
      throwIfAborted(this.signal);
      return await work();
    } catch (thrown) {
      const stopped = this.signal.aborted && hasCode(thrown, "aborted");
      if (!stopped || this.#callerSignal?.aborted) throw thrown;
      this.recordLimit("time");
      return undefined;
    }
  }

  /** Whether a CPU-bound loop has run long enough that it should await {@link Budget.yieldToEventLoop}. */
  get shouldYield(): boolean {
    return performance.now() > this.#nextYieldAt;
  }

  /** Lets timers and I/O run. Throws `aborted` if the operation has timed out or was aborted. */
  async yieldToEventLoop(): Promise<void> {
    await setImmediate();
    this.#nextYieldAt = performance.now() + YIELD_INTERVAL_MS;
    throwIfAborted(this.signal);
  }

  coverage(): Coverage {
    const skipped = [...this.#unreadable].map(([relativePath, code]) => ({ relativePath, code }));
    const unreadable = sortByRelativePath(skipped);
    if (this.#ranOut !== undefined) return { complete: false, ranOut: this.#ranOut, unreadable };
    return { complete: unreadable.length === 0, unreadable };
  }

  [Symbol.dispose](): void {
    this.#timer?.cancel();
    this.#stopListening();
    this.#stop.abort();
  }
}
