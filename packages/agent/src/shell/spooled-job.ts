import { type ExecutionEnv, unwrap } from "@execenv/core";
import { Slots } from "@execenv/core/adapter";
import { Unread } from "../text.ts";
import { exitStatus, type Job, type News, RUNNING } from "./jobs.ts";

/** One of the env's background commands, whose output waits on the target. */
export function spooledJob(env: ExecutionEnv, id: string, command: string, maxBytes: number): Job {
  const polls = new Slots(1);
  let cursor: string | undefined;
  const unread = new Unread(maxBytes);

  async function poll(waitMs: number, abortSignal: AbortSignal | undefined): Promise<News> {
    for (const deadline = performance.now() + waitMs; ; ) {
      const leftMs = Math.max(Math.ceil(deadline - performance.now()), 0);
      const news = unwrap(await env.pollBackground(id, { cursor, waitMs: leftMs, abortSignal }));
      cursor = news.cursor;
      if (news.dropped.stdout) unread.add(`[${news.dropped.stdout.bytes} older bytes are no longer kept.]\n`);
      unread.add(news.stdout + news.stderr);
      if (news.running && performance.now() < deadline) continue;
      return { output: unread.take(), status: news.running ? RUNNING : exitStatus(news.exitCode) };
    }
  }

  return {
    command,
    poll(waitMs, abortSignal) {
      const deadline = performance.now() + waitMs;
      return polls.run(() => poll(deadline - performance.now(), abortSignal), abortSignal);
    },
    async status(abortSignal) {
      const entries = unwrap(await env.listBackground(abortSignal));
      return entries.some((entry) => entry.id === id && entry.running) ? RUNNING : "ended";
    },
    kill: async (abortSignal) => unwrap(await env.killBackground(id, abortSignal)),
  };
}
