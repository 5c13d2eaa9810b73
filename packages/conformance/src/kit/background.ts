import assert from "node:assert/strict";
import type { BackgroundOptions, BackgroundPoll, Command } from "@execenv/core";
import { Skip } from "./context.ts";
import { must } from "./expect.ts";
import type { Fixture } from "./fixture.ts";

/** Far longer than a working env needs. A poll that returns no output after this long fails the case. */
export const LONG_WAIT = { waitMs: 20_000 } as const;

/** Starts a background command in the case's folder, or skips the case. */
export async function startJob(
  { env, dir }: Fixture,
  command: Command,
  options: BackgroundOptions = {},
): Promise<string> {
  const start = await env.startBackground(command, { cwd: dir, ...options });
  if (!start.ok && start.error.code === "not_supported") throw new Skip("The env has no background commands.");
  return must(start);
}

/** Polls until `isEnough`, by default until the job exits. Returns the last poll with the output of all polls. */
export async function pollUntil(
  { env }: Fixture,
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

/** Waits for a background command to exit, and returns its output and exit code. */
export async function outcomeOf(
  ctx: Fixture,
  id: string,
): Promise<Pick<BackgroundPoll, "stdout" | "stderr" | "exitCode">> {
  const { stdout, stderr, exitCode } = await pollUntil(ctx, id);
  return { stdout, stderr, ...(exitCode !== undefined && { exitCode }) };
}

/** Polls until stdout is as long as `expected`, and asserts that it is equal. */
export async function awaitOutput(ctx: Fixture, id: string, expected: string): Promise<BackgroundPoll> {
  const all = await pollUntil(ctx, id, ({ stdout }) => stdout.length >= expected.length);
  assert.equal(all.stdout, expected);
  return all;
}
