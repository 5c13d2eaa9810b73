export class DeadlineError extends Error {}

/** Settles as `work` does, unless the time passes or the signal aborts first. Then `work` is left behind. */
export async function within<T>(
  deadlineMs: number,
  subject: string,
  work: () => Promise<T>,
  abortSignal?: AbortSignal,
): Promise<T> {
  abortSignal?.throwIfAborted();
  let giveUp: (reason: unknown) => void;
  const interruption = new Promise<never>((_, reject) => {
    giveUp = reject;
  });
  const onAbort = (): void => giveUp(abortSignal?.reason);
  const timer = setTimeout(
    () => giveUp(new DeadlineError(`${subject} did not end within ${deadlineMs / 1000} s.`)),
    deadlineMs,
  );
  abortSignal?.addEventListener("abort", onAbort);
  try {
    return await Promise.race([interruption, work()]);
  } finally {
    clearTimeout(timer);
    abortSignal?.removeEventListener("abort", onAbort);
  }
}
