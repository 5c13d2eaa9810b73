/** The longest delay that `setTimeout` accepts. With a longer one, it fires at once. */
export const MAX_TIMER_MS: number = 2 ** 31 - 1;

/** A timeout of any length that is cheap to restart. Before it fires, the event loop handles pending I/O. */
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

  /** Starts the whole duration again, even if the timer has already fired. */
  restart(): void {
    const expired = this.#deadline === -Infinity;
    this.#deadline = performance.now() + this.#durationMs;
    if (expired && !this.#cancelled) this.#timeout = this.#schedule(this.#durationMs);
  }

  cancel(): void {
    this.#cancelled = true;
    clearTimeout(this.#timeout);
  }

  // After a stall, Node runs timers before it reads data that arrived in time. `setImmediate` defers to that data.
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

/** Waits until `work` resolves or rejects, for `limitMs` at most. Resolves to false if the time ran out. */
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
