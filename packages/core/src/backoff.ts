import { setTimeout } from "node:timers/promises";
import { abortedError } from "./abort.ts";

export interface BackoffOptions {
  firstMs: number;
  maxMs?: number;
  /** Each delay is this many times the one before: 2 by default. */
  factor?: number;
  /** The largest share, from 0 to 1, that is taken off a delay at random, so that clients do not all retry at once. */
  jitter?: number;
}

export interface RetryOptions extends BackoffOptions {
  shouldRetry: (thrown: unknown) => boolean;
  maxAttempts?: number;
  /** No attempt starts later than this after the first one. */
  timeoutMs?: number;
  abortSignal?: AbortSignal | undefined;
}

/** Exponential back-off: a sequence of growing delays. */
export class Backoff {
  /** How many delays `next` has returned since the start or the last `reset`. */
  count: number = 0;
  readonly #options: BackoffOptions;

  constructor(options: BackoffOptions) {
    this.#options = options;
  }

  /** The next delay, in milliseconds. */
  next(): number {
    const { firstMs, maxMs = Infinity, factor = 2, jitter = 0 } = this.#options;
    return Math.min(firstMs * factor ** this.count++, maxMs) * (1 - jitter * Math.random());
  }

  reset(): void {
    this.count = 0;
  }
}

/** Calls `attempt` until it succeeds, with back-off. When it gives up, it throws the last attempt's error. */
export async function retry<T>(attempt: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { shouldRetry, maxAttempts = Infinity, timeoutMs = Infinity, abortSignal } = options;
  const deadline = performance.now() + timeoutMs;
  const backoff = new Backoff(options);
  for (;;) {
    try {
      return await attempt();
    } catch (thrown) {
      const remainingMs = deadline - performance.now();
      if (!shouldRetry(thrown) || backoff.count + 1 >= maxAttempts || remainingMs <= 0) throw thrown;
      await sleep(Math.min(backoff.next(), remainingMs), abortSignal);
    }
  }
}

/** Waits, or throws `aborted` as soon as the signal aborts. */
export function sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
  return setTimeout(delayMs, undefined, { signal }).catch(() => Promise.reject(abortedError(signal)));
}
