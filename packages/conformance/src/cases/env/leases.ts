import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { startJob } from "../../kit/background.ts";
import { type Case, clause } from "../../kit/case.ts";
import type { CaseContext } from "../../kit/context.ts";
import { eventually, fails, gives, must } from "../../kit/expect.ts";
import { assertRunning, awaitGone, isRunning, pidOf } from "../../kit/processes.ts";
import { lingerAs } from "../../kit/shell-text.ts";
import type { Site } from "../../kit/site.ts";

const LEASE_MS = 3000;
/** A lease of `LEASE_MS` that was not renewed has lapsed by then. */
const LAPSE_MS = 15_000;

/** An env with a short lease, a background command and a temporary file. */
async function openLeased({ open }: CaseContext): Promise<Site & { file: string; pid: number }> {
  const site = await open({ leaseMs: LEASE_MS });
  await startJob(site, lingerAs("job"));
  return { ...site, file: await must(site.env.createTempFile()), pid: await pidOf(site, "job") };
}

/** A call that was on the link when it was given up fails. */
function awaitLink({ env }: Site): Promise<void> {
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
      const site = await openLeased(context);
      await delay(3 * LEASE_MS, undefined, { signal: context.ended });
      await assertRunning(site, "job");
      await gives(site.env.exists(site.file), true);
    },
  },
  {
    id: "transport.lease-outage",
    title: "an outage that is shorter than the lease harms nothing",
    async run(context) {
      const stall = context.fault("stallTransport");
      const site = await openLeased(context);
      const recover = await stall(site.env);
      await delay(0.8 * LEASE_MS).finally(recover);
      await awaitLink(site);
      await assertRunning(site, "job");
      await gives(site.env.exists(site.file), true);
    },
  },
  {
    id: "transport.lease-lapse",
    title:
      "after an outage that outlasts the lease, the sandbox is lost, or else the env's commands and files are gone",
    async run(context) {
      const stall = context.fault("stallTransport");
      const site = await openLeased(context);
      const recover = await stall(site.env);
      await delay(LAPSE_MS, undefined, { signal: context.ended }).finally(recover);
      await awaitLink(site);
      const found = await site.env.exists(site.file);
      if (!found.ok) return assert.equal(found.error.code, "environment_lost");
      assert.equal(found.value, false, "The temporary file is still there.");
      assert.ok(!(await isRunning(site, site.pid)), "The background command is still running.");
    },
  },
  {
    id: "transport.cut-ends-command",
    title: "a cut ends a foreground command long before the lease would, and spares a background one",
    async run({ fault, open }) {
      const cut = fault("cutTransport");
      const site = await open();
      await startJob(site, lingerAs("job"));
      const running = site.exec(`${lingerAs("child", 'trap "" TERM')} & ${lingerAs("command")}`);
      await assertRunning(site, "job", "child", "command");
      await cut(site.env);
      await fails(running, "transport_lost");
      await awaitGone(site, "command");
      await awaitGone(site, "child");
      await assertRunning(site, "job");
    },
  },
);
