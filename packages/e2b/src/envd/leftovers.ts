import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { statusOf } from "../errors.ts";
import type { Envd } from "./envd.ts";

const SWEEP_LIMIT_MS = 5000;
const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 30_000;
/** For a shell to clean up after TERM, where only KILL can follow. */
const GRACE_MS = 250;

/**
 * Ends the processes whose streams are over, since envd does nothing to a process when its client goes. They are known
 * by tag: one whose start was never confirmed has no pid, and a pid may be another's by the time the link is back.
 */
export class Leftovers {
  readonly #envd: Envd;
  readonly #isRunning: () => Promise<boolean>;
  readonly #tags: Set<string> = new Set();
  #sweeping: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #retryMs: number = FIRST_RETRY_MS;
  #stopped: boolean = false;

  constructor(envd: Envd, isRunning: () => Promise<boolean>) {
    this.#envd = envd;
    this.#isRunning = isRunning;
  }

  add(tag: string): void {
    this.#tags.add(tag);
    this.sweepIn(0);
  }

  /** Sweeps in the background, and again until it has worked. */
  sweepIn(delayMs: number): void {
    if (this.#stopped || this.#tags.size === 0) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#sweepOrRetry(), delayMs).unref();
  }

  /** Ends all that are left, after any sweep that is under way. */
  sweep(): Promise<void> {
    const sweep = (): Promise<void> => this.#endAll();
    this.#sweeping = this.#sweeping.then(sweep, sweep);
    return this.#sweeping;
  }

  stop(): void {
    this.#stopped = true;
    this.#tags.clear();
    clearTimeout(this.#timer);
  }

  async #sweepOrRetry(): Promise<void> {
    // A request to envd would wake a sandbox that someone has paused, if it resumes by itself.
    const swept = await this.#isRunning()
      .then((running) => running && this.sweep().then(() => true))
      .catch(() => false);
    this.#retryMs = swept ? FIRST_RETRY_MS : Math.min(this.#retryMs * 2, MAX_RETRY_MS);
    if (!swept) this.sweepIn(this.#retryMs);
  }

  async #endAll(): Promise<void> {
    const tags = new Set(this.#tags);
    if (tags.size === 0 || this.#stopped) return;
    const signal = AbortSignal.timeout(SWEEP_LIMIT_MS);
    setMaxListeners(0, signal);
    // envd's own look-up by tag stops at the first process that has another.
    const left = (await this.#envd.list(signal)).filter(({ tag = "" }) => tags.has(tag));
    await Promise.all(left.map(({ pid }) => this.#end(pid, signal)));
    for (const tag of tags) this.#tags.delete(tag);
  }

  /**
   * Once a signalled process has exited, envd closes its pipes, as a disconnect does elsewhere. A shell that is taking
   * a payload only heeds TERM at the end of its input, and then removes what it had staged.
   */
  async #end(pid: number, signal: AbortSignal): Promise<void> {
    try {
      await this.#envd.sendSignal(pid, "TERM", signal);
      if (this.#envd.canCloseStdin) return await this.#envd.closeStdin(pid, signal);
      await sleep(GRACE_MS);
      await this.#envd.sendSignal(pid, "KILL", signal);
    } catch (error) {
      // These are envd's answers about a process that has ended meanwhile.
      if (statusOf(error) !== 404 && statusOf(error) !== 500) throw error;
    }
  }
}
