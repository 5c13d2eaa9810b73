import { EnvError } from "./errors.ts";
import { Timer } from "./timer.ts";

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` when the signal aborts, or at once if it already has. Returns a function that removes the listener.
 * All listeners of a signal share one event handler, because Node warns of a leak when a signal has more than ten.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (!signal || signal.aborted) return () => {};
  const waiting = listeners.get(signal) ?? new Set();
  if (waiting.size === 0) {
    listeners.set(signal, waiting);
    signal.addEventListener("abort", notify);
  }
  waiting.add(listener);
  return () => {
    waiting.delete(listener);
    if (waiting.size === 0) signal.removeEventListener("abort", notify);
  };
}

function notify(this: AbortSignal): void {
  for (const listener of listeners.get(this) ?? []) listener();
}

/** The error of a call whose signal has aborted. */
export function abortedError(signal: AbortSignal | undefined, mayHaveRun: boolean = false): EnvError {
  return new EnvError("aborted", "The call was aborted.", { cause: signal?.reason, mayHaveRun });
}

/** Throws `aborted` if the signal has aborted. */
export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw abortedError(signal);
}

/** Stops waiting for `work` when the signal aborts, and throws `aborted`. The work itself goes on. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const cancel = onAbort(signal, () => reject(abortedError(signal)));
    void work.then(resolve, reject).finally(cancel);
  });
}

/** Like `untilAborted`, but it waits `graceMs` longer after the abort, and then throws the result of `createError`. */
export function untilAbortedWithGrace<T>(
  work: Promise<T>,
  signal: AbortSignal | undefined,
  graceMs: number,
  createError: () => unknown,
): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    let grace: Timer | undefined;
    const cancel = onAbort(signal, () => (grace = new Timer(graceMs, () => reject(createError()))));
    void work.then(resolve, reject).finally(() => {
      cancel();
      grace?.cancel();
    });
  });
}
