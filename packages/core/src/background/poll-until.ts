import { sleep } from "../backoff.ts";

const MIN_PAUSE_MS = 5;
const MAX_PAUSE_MS = 200;
/** Each pause is this fraction of the time waited so far, which bounds both the added delay and the number of requests. */
const PAUSE_SHARE = 0.25;

/** Polls until `isEnough` accepts a response or `limitMs` has passed, and returns the last response. */
export async function pollUntil<Response>(
  poll: () => Promise<Response>,
  isEnough: (response: Response) => boolean,
  limitMs: number,
  abortSignal?: AbortSignal,
): Promise<Response> {
  const start = performance.now();
  for (;;) {
    const response = await poll();
    const waitedMs = performance.now() - start;
    if (isEnough(response) || waitedMs >= limitMs) return response;
    const pauseMs = Math.min(Math.max(waitedMs * PAUSE_SHARE, MIN_PAUSE_MS), MAX_PAUSE_MS, limitMs - waitedMs);
    await sleep(pauseMs, abortSignal);
  }
}
