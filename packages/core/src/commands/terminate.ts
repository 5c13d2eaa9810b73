import { setTimeout as sleep } from "node:timers/promises";
import type { SignalSender } from "../contract/backend.ts";
import { EnvError } from "../errors.ts";
import { settledWithin } from "../timer.ts";

export const TERMINATE_LIMIT_MS = 5000;
const GRACE_MS = 1000;
const MAX_POLL_MS = 100;

/** Sends TERM, then KILL after 1 s, and resolves when nothing is left. Throws if that is not confirmed within 5 s. */
export async function terminate(send: SignalSender): Promise<void> {
  const escalation = escalate(send);
  if ((await settledWithin(escalation, TERMINATE_LIMIT_MS)) && (await escalation)) return;
  throw new EnvError("unknown", "The processes were not seen to end within 5 s of the signal.", { mayHaveRun: true });
}

async function escalate(send: SignalSender): Promise<boolean> {
  if (!(await send("TERM"))) return true;
  const start = performance.now();
  const elapsed = (): number => performance.now() - start;
  for (let pollMs = 2; elapsed() < GRACE_MS; pollMs = Math.min(pollMs * 2, MAX_POLL_MS)) {
    await sleep(Math.min(pollMs, GRACE_MS - elapsed()));
    if (elapsed() < GRACE_MS && !(await send("0"))) return true;
  }
  // Again and again, for what was forked between a look at the processes and the signal.
  for (let pollMs = 2; await send("KILL"); pollMs = Math.min(pollMs * 2, MAX_POLL_MS)) {
    if (elapsed() > TERMINATE_LIMIT_MS) return false;
    await sleep(pollMs);
  }
  return true;
}
