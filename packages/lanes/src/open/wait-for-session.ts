import { setTimeout as sleep } from "node:timers/promises";
import { EnvError } from "@execenv/core";
import { untilAborted } from "@execenv/core/adapter";

const FIRST_PAUSE_MS = 25;
const MAX_PAUSE_MS = 500;

/** Tries again for as long as the session is busy, but for `waitMs` at most. */
export async function retryWhileBusy<T>(
  attempt: () => Promise<T>,
  waitMs: number = 0,
  abortSignal?: AbortSignal,
): Promise<T> {
  const deadline = performance.now() + waitMs;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (thrown) {
      if (!(thrown instanceof EnvError && thrown.code === "session.busy") || performance.now() >= deadline)
        throw thrown;
    }
    await untilAborted(sleep(Math.min(pauseMs, deadline - performance.now())), abortSignal);
  }
}
