import { setTimeout as sleep } from "node:timers/promises";
import type { ProvisionContext } from "@execenv/posix";
import { Refusal } from "../errors.ts";

const FIRST_WAIT_MS = 250;
const MAX_WAIT_MS = 4000;
const DEFAULT_PATIENCE_MS = 30_000;
/** The rest is for the last request, so that the caller learns of the refusal and not of a timeout. */
const SHARE_OF_TIMEOUT = 0.8;

/** Sends a request that starts a sandbox, and again for as long as E2B says that it has not: with 429 or 503. */
export async function withBackOff<T>(
  send: () => Promise<T>,
  connectTimeoutMs: number | undefined,
  { abortSignal, logger, takeTime }: ProvisionContext,
): Promise<T> {
  const deadline = performance.now() + (connectTimeoutMs ? connectTimeoutMs * SHARE_OF_TIMEOUT : DEFAULT_PATIENCE_MS);
  for (let stepMs = FIRST_WAIT_MS; ; stepMs = Math.min(stepMs * 2, MAX_WAIT_MS)) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof Refusal && (error.status === 429 || error.status === 503))) throw error;
      // Envs that were refused together must not come back together.
      const waitMs = Math.round(Math.max(error.retryAfterMs, stepMs / 2) + (Math.random() * stepMs) / 2);
      if (performance.now() + waitMs > deadline) throw error;
      logger.debug(`E2B answered ${error.status}. Asking again in ${waitMs} ms.`);
      await takeTime(sleep(waitMs, undefined, { signal: abortSignal }));
    }
  }
}
