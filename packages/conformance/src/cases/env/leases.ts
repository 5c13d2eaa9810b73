import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { startJob } from "../../kit/background.ts";
import { type Case, clause } from "../../kit/case.ts";
import type { CaseContext } from "../../kit/context.ts";
import { eventually, fails, gives, must } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { assertRunning, awaitGone, isRunning, pidOf } from "../../kit/processes.ts";
import { sleeper } from "../../kit/shell-text.ts";

const LEASE_MS = 3000;
/** Long enough for a lease of `LEASE_MS` to expire if it is not renewed. */
const EXPIRY_MS = 15_000;

/** Opens an env with a short lease, starts a background command, and creates a temporary file. */
async function openLeased({ open }: CaseContext): Promise<Fixture & { file: string; pid: number }> {
  const ctx = await open({ leaseMs: LEASE_MS });
  await startJob(ctx, sleeper("job"));
  return { ...ctx, file: await must(ctx.env.createTempFile()), pid: await pidOf(ctx, "job") };
}

/** Waits until the env has reconnected. It retries, because a call sent on the stalled connection fails. */
function awaitReconnect({ env }: Fixture): Promise<void> {
  return eventually("The env does not reach its target again.", async () => {
    const result = await env.exists("/");
    return result.ok || !result.error.retryable;
  });
}

export const leaseCases: Case[] = clause(
  "Life cycle: an env renews a lease. When it lapses, the env's commands and the sandbox that it created end by themselves. A foreground command ends as soon as the target sees its connection close.",
  {
    id: "lease.renewed",
    title: "an env that makes no call keeps its commands and files for many leases",
    async run(context) {
      const ctx = await openLeased(context);
      await delay(3 * LEASE_MS, undefined, { signal: context.ended });
      await assertRunning(ctx, "job");
      await gives(ctx.env.exists(ctx.file), true);
    },
  },
  {
    id: "transport.lease-outage",
    title: "an outage that is shorter than the lease harms nothing",
    async run(context) {
      const stall = context.fault("stallTransport");
      const ctx = await openLeased(context);
      const recover = await stall(ctx.env);
      await delay(0.8 * LEASE_MS).finally(recover);
      await awaitReconnect(ctx);
      await assertRunning(ctx, "job");
      await gives(ctx.env.exists(ctx.file), true);
    },
  },
  {
    id: "transport.lease-lapse",
    title:
      "after an outage that outlasts the lease, the sandbox is lost, or else the env's commands and files are gone",
    async run(context) {
      const stall = context.fault("stallTransport");
      const ctx = await openLeased(context);
      const recover = await stall(ctx.env);
      await delay(EXPIRY_MS, undefined, { signal: context.ended }).finally(recover);
      await awaitReconnect(ctx);
      const found = await ctx.env.exists(ctx.file);
      if (!found.ok) return assert.equal(found.error.code, "environment_lost");
      assert.equal(found.value, false, "The temporary file is still there.");
      assert.ok(!(await isRunning(ctx, ctx.pid)), "The background command is still running.");
    },
  },
  {
    id: "transport.cut-ends-command",
    title: "a cut ends a foreground command long before the lease would, and spares a background one",
    async run({ fault, open }) {
      const cut = fault("cutTransport");
      const ctx = await open();
      await startJob(ctx, sleeper("job"));
      const running = ctx.exec(`${sleeper("child", 'trap "" TERM')} & ${sleeper("command")}`);
      await assertRunning(ctx, "job", "child", "command");
      await cut(ctx.env);
      await fails(running, "transport_lost");
      await awaitGone(ctx, "command");
      await awaitGone(ctx, "child");
      await assertRunning(ctx, "job");
    },
  },
);
