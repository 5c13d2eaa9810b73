import { hasCode, retry } from "@execenv/core/internal";

/** Retries `attempt` while it throws `session.busy`, for up to `waitMs`. */
export function retryWhileBusy<T>(
  attempt: () => Promise<T>,
  waitMs: number = 0,
  abortSignal?: AbortSignal,
): Promise<T> {
  const shouldRetry = (thrown: unknown): boolean => hasCode(thrown, "session.busy");
  return retry(attempt, { firstMs: 25, maxMs: 500, shouldRetry, timeoutMs: waitMs, abortSignal });
}
