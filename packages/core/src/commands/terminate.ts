import { Backoff, sleep } from "../backoff.ts";
import type { SignalSender } from "../contract/command-backend.ts";
import { EnvError } from "../errors.ts";
import { settledWithin } from "../timer.ts";

export const TERMINATE_LIMIT_MS = 5000;
const GRACE_MS = 1000;
const POLLING = { firstMs: 2, maxMs: 100 };

/** Sends TERM, then KILL after 1 s, and resolves when no process is left. Throws if that is not confirmed within 5 s. */
export async function terminate(send: SignalSender): Promise<void> {
  const escalation = escalate(send);
  if ((await settledWithin(escalation, TERMINATE_LIMIT_MS)) && (await escalation)) return;
  throw new EnvError("unknown", "The processes were not seen to end within 5 s of the signal.", { mayHaveRun: true });
}

async function escalate(send: SignalSender): Promise<boolean> {
  if (!(await send("TERM"))) return true;
  const start = performance.now();
  const elapsed = (): number => performance.now() - start;
  const backoff = new Backoff(POLLING);
  while (elapsed() < GRACE_MS) {
    await sleep(Math.min(backoff.next(), GRACE_MS - elapsed()));
    if (elapsed() < GRACE_MS && !(await send("0"))) return true;
  }
  backoff.reset();
  // KILL is repeated, because a process may fork between being listed and being signalled.
  while (await send("KILL")) {
    if (elapsed() > TERMINATE_LIMIT_MS) return false;
    await sleep(backoff.next());
  }
  return true;
}
