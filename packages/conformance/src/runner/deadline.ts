import { settledWithin, untilAborted } from "@execenv/core/adapter";

export class DeadlineError extends Error {}

/** Runs `work`, but throws as soon as the deadline passes or the signal aborts. `work` itself is not cancelled. */
export async function within<T>(
  deadlineMs: number,
  subject: string,
  work: () => Promise<T>,
  abortSignal?: AbortSignal,
): Promise<T> {
  abortSignal?.throwIfAborted();
  const running = untilAborted(work(), abortSignal);
  if (await settledWithin(running, deadlineMs)) return running;
  throw new DeadlineError(`${subject} did not end within ${deadlineMs / 1000} s.`);
}
