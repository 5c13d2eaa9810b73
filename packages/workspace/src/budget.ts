import { setImmediate } from "node:timers/promises";
import { type Abortable, EnvError, type FileErrorCode } from "@execenv/core";
import { onAbort, Timer, throwIfAborted } from "@execenv/core/adapter";
import { sortByRelativePath } from "./tree/byte-order.ts";

const DEFAULT_MAX_ENTRIES = 1_000_000;
/** How long a job may compute before the rest of the process gets a turn. */
const TURN_MS = 10;

/** The limits of a whole job. Reaching one is no error: the result has what was done, and `ranOut`. */
export interface BudgetOptions extends Abortable {
  /** How many files, folders and links to list. What is excluded or ignored does not count. 1,000,000 by default. */
  maxEntries?: number | undefined;
  /** How many bytes of files to take on. No limit by default. */
  maxBytes?: number | undefined;
  /** Counts from the call. No limit by default. */
  timeoutMs?: number | undefined;
}

/** The limit that cut a job short. The set is open. */
export type Limit = "entries" | "bytes" | "time" | "matches" | (string & {});

/** A folder or file that a job had to leave out. */
export interface Unreadable {
  /** Below the job's root, with `/` between names. */
  relativePath: string;
  code: FileErrorCode;
}

/** What every job says of its own answer. */
export interface Coverage {
  /** True only if no limit was reached and all could be read. */
  complete: boolean;
  /** The first limit that left something out. */
  ranOut?: Limit;
  /** Sorted by path. */
  unreadable: Unreadable[];
}

/** What one job may still spend, and what it has left out. */
export class Budget implements Disposable {
  readonly #stop = new AbortController();
  readonly #callerSignal: AbortSignal | undefined;
  readonly #timer: Timer | undefined;
  readonly #stopListening: () => void;
  readonly #unreadable = new Map<string, FileErrorCode>();
  #entriesLeft: number;
  #bytesLeft: number;
  #ranOut: Limit | undefined;
  #turnEnd: number = performance.now() + TURN_MS;

  constructor({ maxEntries = DEFAULT_MAX_ENTRIES, maxBytes = Infinity, timeoutMs, abortSignal }: BudgetOptions) {
    this.#entriesLeft = maxEntries;
    this.#bytesLeft = maxBytes;
    this.#callerSignal = abortSignal;
    this.#stopListening = onAbort(abortSignal, () => this.#stop.abort(abortSignal?.reason));
    this.#timer = timeoutMs === undefined ? undefined : new Timer(timeoutMs, () => this.#stop.abort());
  }

  /** For every call of the job. It aborts when the time is up, when the caller aborts, and when the job ends. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  get isTimed(): boolean {
    return this.#timer !== undefined;
  }

  get entriesLeft(): number {
    return this.#entriesLeft;
  }

  /** Pays for one entry, or records that it cannot. */
  takeEntry(): boolean {
    if (this.#entriesLeft === 0) return this.runOut("entries");
    this.#entriesLeft--;
    return true;
  }

  /** Pays for all of `count` bytes, or for none and records that. */
  takeBytes(count: number): boolean {
    if (count > this.#bytesLeft) return this.runOut("bytes");
    this.#bytesLeft -= count;
    return true;
  }

  /** Records that a limit left something out. */
  runOut(limit: Limit): false {
    this.#ranOut ??= limit;
    return false;
  }

  /** Records a path that the job goes on without. */
  skip(relativePath: string, code: FileErrorCode): void {
    this.#unreadable.set(relativePath, code);
  }

  /** Runs a part of the job. If the time ends it, that is recorded and the answer is `undefined`; other failures pass. */
  async whileTimeLasts<T>(work: () => Promise<T>): Promise<T | undefined> {
    try {
      throwIfAborted(this.signal);
      return await work();
    } catch (thrown) {
      const stopped = this.signal.aborted && thrown instanceof EnvError && thrown.code === "aborted";
      if (!stopped || this.#callerSignal?.aborted) throw thrown;
      this.runOut("time");
      return undefined;
    }
  }

  /** Whether a loop that only computes should now await {@link Budget.pause}. */
  get pauseIsDue(): boolean {
    return performance.now() > this.#turnEnd;
  }

  /** Lets timers and I/O run, and throws `aborted` if the job is to stop. */
  async pause(): Promise<void> {
    await setImmediate();
    this.#turnEnd = performance.now() + TURN_MS;
    throwIfAborted(this.signal);
  }

  coverage(): Coverage {
    const unreadable = sortByRelativePath(
      [...this.#unreadable].map(([relativePath, code]) => ({ relativePath, code })),
    );
    if (this.#ranOut !== undefined) return { complete: false, ranOut: this.#ranOut, unreadable };
    return { complete: unreadable.length === 0, unreadable };
  }

  [Symbol.dispose](): void {
    this.#timer?.cancel();
    this.#stopListening();
    this.#stop.abort();
  }
}
