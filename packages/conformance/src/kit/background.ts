import assert from "node:assert/strict";
import type { BackgroundOptions, BackgroundPoll, Command } from "@execenv/core";
import { Skip } from "./context.ts";
import { must } from "./expect.ts";
import type { Site } from "./site.ts";

/** Far above any honest delay. A poll that comes back empty after it has failed. */
export const LONG_WAIT = { waitMs: 20_000 } as const;

/** Starts a background command in the case's folder, or skips the case. */
export async function startJob({ env, dir }: Site, command: Command, options: BackgroundOptions = {}): Promise<string> {
  const start = await env.startBackground(command, { cwd: dir, ...options });
  if (!start.ok && start.error.code === "not_supported") throw new Skip("The env has no background commands.");
  return must(start);
}

/** Polls until what has come is enough, by default until the end, and gives the last poll with all of the text. */
export async function gather(
  { env }: Site,
  id: string,
  isEnough: (all: BackgroundPoll) => boolean = ({ running }) => !running,
): Promise<BackgroundPoll> {
  let [stdout, stderr] = ["", ""];
  for (;;) {
    const poll = await must(env.pollBackground(id, LONG_WAIT));
    assert.deepEqual(poll.dropped, {});
    stdout += poll.stdout;
    stderr += poll.stderr;
    const all = { ...poll, stdout, stderr };
    if (isEnough(all)) return all;
    assert.ok(poll.stdout || poll.stderr, `No more came after ${JSON.stringify(all).slice(0, 300)}.`);
  }
}

/** The output and status of a background command, once it has ended. */
export async function outcomeOf(
  site: Site,
  id: string,
): Promise<Pick<BackgroundPoll, "stdout" | "stderr" | "exitCode">> {
  const { stdout, stderr, exitCode } = await gather(site, id);
  return { stdout, stderr, ...(exitCode !== undefined && { exitCode }) };
}

/** Polls until stdout has brought exactly this. */
export async function awaitOutput(site: Site, id: string, expected: string): Promise<BackgroundPoll> {
  const all = await gather(site, id, ({ stdout }) => stdout.length >= expected.length);
  assert.equal(all.stdout, expected);
  return all;
}
