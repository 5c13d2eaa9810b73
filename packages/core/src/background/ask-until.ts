import { setTimeout as sleep } from "node:timers/promises";
import { untilAborted } from "../abort.ts";

const MIN_PAUSE_MS = 5;
const MAX_PAUSE_MS = 200;
/** A pause is this share of the wait so far, which bounds both the delay and the number of requests. */
const PAUSE_SHARE = 0.25;

/** Asks until an answer is enough or the time is up, and gives the last answer. It holds nothing between two requests. */
export async function askUntil<Answer>(
  ask: () => Promise<Answer>,
  isEnough: (answer: Answer) => boolean,
  limitMs: number,
  abortSignal?: AbortSignal,
): Promise<Answer> {
  const start = performance.now();
  for (;;) {
    const answer = await ask();
    const waitedMs = performance.now() - start;
    if (isEnough(answer) || waitedMs >= limitMs) return answer;
    const pauseMs = Math.min(Math.max(waitedMs * PAUSE_SHARE, MIN_PAUSE_MS), MAX_PAUSE_MS, limitMs - waitedMs);
    await untilAborted(sleep(pauseMs), abortSignal);
  }
}
