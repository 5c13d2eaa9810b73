import { type ExecutionEnv, unwrap } from "@execenv/core";
import { Slots } from "@execenv/core/adapter";
import { UnreadOutput } from "../text.ts";
import { exitStatus, type Job, type PollResult, RUNNING } from "./jobs.ts";

/** A job from `env.startBackground`. Its output is stored on the target until it is polled. */
export function backgroundJob(env: ExecutionEnv, id: string, command: string, maxBytes: number): Job {
  const pollLock = new Slots(1);
  let cursor: string | undefined;
  const unread = new UnreadOutput(maxBytes);

  async function pollUntil(deadline: number, abortSignal: AbortSignal | undefined): Promise<PollResult> {
    for (;;) {
      const leftMs = Math.max(Math.ceil(deadline - performance.now()), 0);
      const polled = unwrap(await env.pollBackground(id, { cursor, waitMs: leftMs, abortSignal }));
      cursor = polled.cursor;
      if (polled.dropped.stdout) unread.add(`[${polled.dropped.stdout.bytes} older bytes are no longer kept.]\n`);
      unread.add(polled.stdout + polled.stderr);
      if (polled.running && performance.now() < deadline) continue;
      return { output: unread.take(), status: polled.running ? RUNNING : exitStatus(polled.exitCode) };
    }
  }

  return {
    command,
    poll(waitMs, abortSignal) {
      const deadline = performance.now() + waitMs;
      return pollLock.run(() => pollUntil(deadline, abortSignal), abortSignal);
    },
    async status(abortSignal) {
      const entries = unwrap(await env.listBackground(abortSignal));
      return entries.some((entry) => entry.id === id && entry.running) ? RUNNING : "ended";
    },
    kill: async (abortSignal) => unwrap(await env.killBackground(id, abortSignal)),
  };
}
