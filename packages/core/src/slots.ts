import { abortedError, onAbort } from "./abort.ts";

/** Lets so many calls in at once, and queues the rest. */
export class Slots {
  readonly #waiting: Set<() => void> = new Set();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  /** Its caller must `release` the slot, once. */
  take(abortSignal: AbortSignal | undefined): Promise<void> {
    if (this.#free > 0) {
      this.#free--;
      return Promise.resolve();
    }
    return new Promise((resolve, reject) => {
      const admit = (): void => resolve(cancel());
      this.#waiting.add(admit);
      const cancel = onAbort(abortSignal, () => {
        this.#waiting.delete(admit);
        reject(abortedError(abortSignal));
      });
    });
  }

  release(): void {
    const [next] = this.#waiting;
    if (next) {
      this.#waiting.delete(next);
      next();
    } else this.#free++;
  }

  async run<T>(work: () => Promise<T>, abortSignal?: AbortSignal): Promise<T> {
    await this.take(abortSignal);
    return work().finally(() => this.release());
  }
}
