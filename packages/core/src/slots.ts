import { abortedError, onAbort } from "./abort.ts";

/** A semaphore: `count` tasks run at once, and the others wait in order of arrival. `new Slots(1)` is a lock. */
export class Slots {
  readonly #waiting: Set<() => void> = new Set();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  /** Waits for a free slot. The caller must then call `release` exactly once. An abort only ends the wait. */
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

  /** Runs `task` in a slot, and releases the slot however the task ends. */
  async run<T>(task: () => T | Promise<T>, abortSignal?: AbortSignal): Promise<T> {
    await this.take(abortSignal);
    try {
      return await task();
    } finally {
      this.release();
    }
  }
}

/** A separate semaphore of `count` slots for each key. A key takes no memory while none of its tasks runs or waits. */
export class KeyedSlots<Key = string> {
  readonly #count: number;
  readonly #byKey: Map<Key, { slots: Slots; tasks: number }> = new Map();

  constructor(count: number) {
    this.#count = count;
  }

  async run<T>(key: Key, task: () => T | Promise<T>, abortSignal?: AbortSignal): Promise<T> {
    const entry = this.#byKey.get(key) ?? { slots: new Slots(this.#count), tasks: 0 };
    this.#byKey.set(key, entry);
    entry.tasks++;
    try {
      return await entry.slots.run(task, abortSignal);
    } finally {
      if (--entry.tasks === 0) this.#byKey.delete(key);
    }
  }
}
