import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { type CommonOptions, ConfigError, type EnvHandle } from "@execenv/core";
import { awaitOutput, outcomeOf, startJob } from "../../kit/background.ts";
import { type Case, clause } from "../../kit/case.ts";
import { type CaseContext, Skip } from "../../kit/context.ts";
import { fails, forEach, gives, must } from "../../kit/expect.ts";
import { createFixture, type Fixture } from "../../kit/fixture.ts";
import { assertGone, assertRunning } from "../../kit/processes.ts";
import { awaitFile, LONG_SLEEP, sleeper } from "../../kit/shell-text.ts";

const LEASE_MS = 3000;

async function openSuspendable({ open, env }: CaseContext, options?: CommonOptions): Promise<Fixture> {
  if (!env.supports("suspend")) throw new Skip("The env does not support suspend.");
  return open(options);
}

/** Suspends, runs `meanwhile`, and resumes. It resumes even after a failure, or nothing would remove the sandbox. */
async function resumeAfter(
  { create }: CaseContext,
  ctx: Fixture,
  meanwhile: (handle: EnvHandle) => Promise<unknown>,
  options: CommonOptions = {},
): Promise<Fixture> {
  const handle = JSON.parse(JSON.stringify(await must(ctx.env.suspend()))) as EnvHandle;
  const env = await create({ ...options, resume: handle });
  await meanwhile(handle).finally(() => must(env.connect()));
  return createFixture(env, ctx.dir);
}

export const suspendingCases: Case[] = clause(
  "Life cycle: suspend pauses the sandbox, exempt from the lease, and releases the env. An env that is given its handle as resume takes ownership.",
  {
    id: "suspend.resume",
    title: "files and background commands are there after a resume, and foreground commands have ended",
    async run(context) {
      const before = await openSuspendable(context);
      const file = await must(before.env.createTempFile());
      await must(before.env.writeFile(file, "kept"));
      const text = `echo one; ${awaitFile("go")}; echo two; exit 3`;
      const id = await startJob(before, text);
      await awaitOutput(before, id, "one\n");
      const running = before.exec(sleeper("foreground"));
      await assertRunning(before, "foreground");

      const after = await resumeAfter(context, before, () => fails(running, "destroyed"));
      await gives(after.env.readTextFile(file), "kept");
      await assertGone(after, "foreground");
      await gives(after.env.listBackground(), [{ id, command: text, running: true }]);
      await after.sh(": >go");
      assert.deepEqual(await outcomeOf(after, id), { stdout: "two\n", stderr: "", exitCode: 3 });
    },
  },
  {
    id: "suspend.ownership",
    title: "a suspended env takes no calls and its destroy does nothing, while that of the next owner is final",
    async run(context) {
      let ctx = await openSuspendable(context);
      await ctx.sh(": >f");
      let last: EnvHandle | undefined;
      for (let round = 0; round < 2; round++) {
        const { env } = ctx;
        ctx = await resumeAfter(context, ctx, async (handle) => {
          last = handle;
          assert.equal((await fails(env.exec("true"), "destroyed")).reason, "suspended");
          await gives(env.suspend(), handle);
          await env.destroy();
        });
        await ctx.prints("ls", "f\n");
      }
      await ctx.env.destroy();
      const late = await context.create({ resume: last });
      assert.equal((await fails(late.connect(), "environment_lost")).retryable, false);
      await fails(late.exec("true"), "environment_lost");
    },
  },
  {
    id: "suspend.busy",
    title: "a suspend in the middle of a burst of calls ends each of them, and the sandbox wakes",
    async run(context) {
      let ctx = await openSuspendable(context);
      await forEach([0, 15, 30, 60, 120], async (afterMs) => {
        const calls = Array.from({ length: 6 }, () => ctx.exec(LONG_SLEEP));
        await delay(afterMs);
        ctx = await resumeAfter(context, ctx, () => forEach(calls, (call) => fails(call, "destroyed")));
        await ctx.prints("echo awake", "awake\n");
      });
    },
  },
  {
    id: "suspend.outlasts-lease",
    title: "a sandbox stays suspended for many leases, and then lives on",
    async run(context) {
      const options = { leaseMs: LEASE_MS };
      const before = await openSuspendable(context, options);
      await startJob(before, sleeper("job"));
      await assertRunning(before, "job");
      const wait = (): Promise<void> => delay(3 * LEASE_MS, undefined, { signal: context.ended });
      const after = await resumeAfter(context, before, wait, options);
      await wait();
      await assertRunning(after, "job");
    },
  },
  {
    id: "suspend.foreign-handle",
    title: "a handle of another kind or of a newer version is a ConfigError",
    async run(context) {
      const handle = await must((await openSuspendable(context)).env.connect());
      await forEach([{ kind: "another" }, { version: handle.version + 1 }], (change) =>
        assert.rejects(context.create({ resume: { ...handle, ...change } }), ConfigError),
      );
    },
  },
);
