import { Backoff, sleep } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { HttpError } from "../errors.ts";

const BACKOFF = { firstMs: 250, maxMs: 4000 };
const DEFAULT_RETRY_TIMEOUT_MS = 30_000;
/** The share of `connectTimeoutMs` spent on retries, so that the caller sees E2B's error instead of a timeout. */
const SHARE_OF_TIMEOUT = 0.8;

/** Sends a request that starts a sandbox, and retries after 429 or 503, which mean that no sandbox was started. */
export async function retryWhileBusy<T>(
  send: () => Promise<T>,
  connectTimeoutMs: number | undefined,
  { abortSignal, logger, takeTime }: ProvisionContext,
): Promise<T> {
  const timeoutMs = connectTimeoutMs ? connectTimeoutMs * SHARE_OF_TIMEOUT : DEFAULT_RETRY_TIMEOUT_MS;
  const deadline = performance.now() + timeoutMs;
  for (const backoff = new Backoff(BACKOFF); ; ) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof HttpError && (error.status === 429 || error.status === 503))) throw error;
      // Add jitter even on top of Retry-After, so that envs that were refused together do not all retry together.
      const halfStepMs = backoff.next() / 2;
      const waitMs = Math.round(Math.max(error.retryAfterMs, halfStepMs) + Math.random() * halfStepMs);
      if (performance.now() + waitMs > deadline) throw error;
      logger.debug(`E2B answered ${error.status}. Asking again in ${waitMs} ms.`);
      await takeTime(sleep(waitMs, abortSignal));
    }
  }
}
