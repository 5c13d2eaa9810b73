/** Node runs a timer with a longer delay at once. */
export const MAX_TIMER_MS: number = 2 ** 31 - 1;

/** A timeout of any length, which can be pushed back cheaply and which lets pending I/O have its say first. */
export class Timer {
  readonly #durationMs: number;
  readonly #expire: () => void;
  #deadline: number;
  #timeout: NodeJS.Timeout;
  #cancelled: boolean = false;

  constructor(durationMs: number, expire: () => void) {
    this.#durationMs = durationMs;
    this.#expire = expire;
    this.#deadline = performance.now() + durationMs;
    this.#timeout = this.#schedule(durationMs);
  }

  /** Starts the whole duration again, even after it has run out. */
  restart(): void {
    const expired = this.#deadline === -Infinity;
    this.#deadline = performance.now() + this.#durationMs;
    if (expired && !this.#cancelled) this.#timeout = this.#schedule(this.#durationMs);
  }

  cancel(): void {
    this.#cancelled = true;
    clearTimeout(this.#timeout);
  }

  // After the event loop has stalled, timers run before the data that came in time is read.
  #schedule(delayMs: number): NodeJS.Timeout {
    return setTimeout(() => setImmediate(() => this.#check()), Math.min(delayMs, MAX_TIMER_MS));
  }

  #check(): void {
    if (this.#cancelled) return;
    const remainingMs = this.#deadline - performance.now();
    if (remainingMs > 0) {
      this.#timeout = this.#schedule(remainingMs);
    } else {
      this.#deadline = -Infinity;
      this.#expire();
    }
  }
}

/** Waits until `work` has settled, either way, but for `limitMs` at most. Says whether it did. */
export function settledWithin(work: Promise<unknown>, limitMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = new Timer(limitMs, () => resolve(false));
    const settled = (): void => {
      timer.cancel();
      resolve(true);
    };
    work.then(settled, settled);
  });
}
