import { Slots } from "@execenv/core/adapter";
import { Backoff, sleep } from "@execenv/core/internal";
import { statusOf } from "../errors.ts";
import type { Envd } from "./envd.ts";

const SWEEP_TIMEOUT_MS = 5000;
/** The time between TERM and KILL, for an envd that is too old to close a process's stdin. */
const GRACE_MS = 250;

/**
 * Kills processes whose channel is closed, since envd leaves a process running when its client disconnects. They are
 * identified by tag: a process whose start was never confirmed has no known pid, and a pid may have been reused by the
 * time the connection is back.
 */
export class OrphanReaper {
  readonly #envd: Envd;
  readonly #isRunning: () => Promise<boolean>;
  readonly #tags: Set<string> = new Set();
  readonly #sweepLock: Slots = new Slots(1);
  readonly #backoff: Backoff = new Backoff({ firstMs: 1000, maxMs: 30_000 });
  #timer: NodeJS.Timeout | undefined;
  #stopped: boolean = false;

  constructor(envd: Envd, isRunning: () => Promise<boolean>) {
    this.#envd = envd;
    this.#isRunning = isRunning;
  }

  add(tag: string): void {
    this.#tags.add(tag);
    this.sweepIn(0);
  }

  /** Schedules a sweep in the background, which is retried until it succeeds. */
  sweepIn(delayMs: number): void {
    if (this.#stopped || this.#tags.size === 0) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#sweepOrRetry(), delayMs).unref();
  }

  /** Kills all the registered processes, after any sweep that is in progress. */
  sweep(): Promise<void> {
    return this.#sweepLock.run(() => this.#killAll());
  }

  stop(): void {
    this.#stopped = true;
    this.#tags.clear();
    clearTimeout(this.#timer);
  }

  async #sweepOrRetry(): Promise<void> {
    // Check the state first: a request to envd would resume a paused sandbox that has `autoResume`.
    const swept = await this.#isRunning()
      .then((running) => running && this.sweep().then(() => true))
      .catch(() => false);
    if (swept) this.#backoff.reset();
    else this.sweepIn(this.#backoff.next());
  }

  async #killAll(): Promise<void> {
    const tags = new Set(this.#tags);
    if (tags.size === 0 || this.#stopped) return;
    const signal = AbortSignal.timeout(SWEEP_TIMEOUT_MS);
    // List all processes, because envd's own look-up by tag gives up at the first process with a different tag.
    const orphans = (await this.#envd.list(signal)).filter(({ tag = "" }) => tags.has(tag));
    await Promise.all(orphans.map(({ pid }) => this.#kill(pid, signal)));
    for (const tag of tags) this.#tags.delete(tag);
  }

  /**
   * Sends TERM and then closes stdin. A shell that is receiving a file handles TERM only when its input ends, and then
   * removes its temporary file. Once the process has exited, envd closes its pipes, like a disconnect in other
   * adapters.
   */
  async #kill(pid: number, signal: AbortSignal): Promise<void> {
    try {
      await this.#envd.sendSignal(pid, "TERM", signal);
      if (this.#envd.canCloseStdin) return await this.#envd.closeStdin(pid, signal);
      await sleep(GRACE_MS);
      await this.#envd.sendSignal(pid, "KILL", signal);
    } catch (error) {
      // envd answers 404 or 500 for a process that has already exited.
      if (statusOf(error) !== 404 && statusOf(error) !== 500) throw error;
    }
  }
}
