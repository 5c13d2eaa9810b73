import assert from "node:assert/strict";
import { awaitOutput, outcomeOf, pollUntil, startJob } from "../../kit/background.ts";
import { type Case, clause } from "../../kit/case.ts";
import { fails, gives, must } from "../../kit/expect.ts";
import { assertGone, assertRunning, awaitGone, findGroupEscape } from "../../kit/processes.ts";
import { awaitFile, sleeper } from "../../kit/shell-text.ts";

export const backgroundEndCases: Case[] = [
  ...clause(
    "Commands: a background kill reaches what a timeout does and no other command, and keeps the output.",
    {
      id: "background.kill",
      title: "killBackground sends TERM and then KILL, also to children that left the group",
      async run(ctx) {
        const { env } = ctx;
        const leave = await findGroupEscape(ctx);
        const children = `${leave(sleeper("away"))} ${sleeper("deaf", 'trap "" TERM')} &`;
        const id = await startJob(ctx, `trap 'echo bye; exit 6' TERM; ${children} wait`);
        const other = await startJob(ctx, `exec ${sleeper("other")}`);
        await assertRunning(ctx, "away", "deaf", "other");
        await must(env.killBackground(id));
        await assertGone(ctx, "away", "deaf");
        const { stdout, running, exitCode } = await must(env.pollBackground(id));
        assert.deepEqual({ stdout, running, exitCode }, { stdout: "bye\n", running: false, exitCode: 6 });
        await must(env.killBackground(id));
        await assertRunning(ctx, "other");
        await must(env.killBackground(other));
        assert.equal((await must(env.pollBackground(other))).exitCode, 143);
      },
    },
    {
      id: "background.kill-left",
      title: "killBackground ends what a command that has exited left running",
      async run(ctx) {
        const id = await startJob(ctx, `${sleeper("left")} >/dev/null 2>&1 &`);
        await pollUntil(ctx, id);
        await assertRunning(ctx, "left");
        await must(ctx.env.killBackground(id));
        await assertGone(ctx, "left");
      },
    },
    {
      id: "background.kill-now",
      title: "killBackgroundNow answers at once, kills, and can be called again",
      async run(ctx) {
        const { env } = ctx;
        const id = await startJob(ctx, `${sleeper("child")} & exec ${sleeper("leader", 'trap "" TERM')}`);
        await assertRunning(ctx, "child", "leader");
        assert.match(env.killBackgroundNow(id), /^(killed|no_pgid)$/);
        await awaitGone(ctx, "child");
        assert.equal((await pollUntil(ctx, id)).exitCode, 137);
        assert.equal(env.killBackgroundNow(id), "already_gone");
      },
    },
  ),
  ...clause(
    "Commands: an env lists its background commands until they are disposed of, and destroy ends them.",
    {
      id: "background.dispose",
      title: "disposeBackgroundShells kills and forgets every command",
      async run({ open }) {
        const ctx = await open();
        const { env } = ctx;
        const text = `exec ${sleeper("job")}`;
        const ended = await startJob(ctx, ["true"]);
        const running = await startJob(ctx, text);
        await pollUntil(ctx, ended);
        await assertRunning(ctx, "job");
        await gives(env.listBackground(), [
          { id: ended, command: ["true"], running: false },
          { id: running, command: text, running: true },
        ]);
        await env.disposeBackgroundShells();
        await assertGone(ctx, "job");
        await gives(env.listBackground(), []);
        await fails(env.pollBackground(running), "not_found");
        assert.equal((await outcomeOf(ctx, await startJob(ctx, "echo next"))).stdout, "next\n");
      },
    },
    {
      id: "background.destroy",
      title: "destroy ends a background command and a poll that waits for it",
      async run({ openBeside, ...shared }) {
        const ctx = await openBeside();
        const id = await startJob(ctx, `exec ${sleeper("job")}`);
        await assertRunning(shared, "job");
        const waiting = ctx.env.pollBackground(id, { waitMs: 100_000 });
        await ctx.env.destroy();
        await assertGone(shared, "job");
        const poll = await waiting;
        await (poll.ok ? assert.equal(poll.value.running, false) : fails(poll, "destroyed"));
        await fails(ctx.env.listBackground(), "destroyed");
      },
    },
  ),
  ...clause("Commands: a background command and its output survive a reconnect.", {
    id: "transport.cut-background",
    title: "a cut loses neither a background command, nor its output, nor its status",
    async run({ fault, open }) {
      const cut = fault("cutTransport");
      const ctx = await open();
      const id = await startJob(ctx, `echo before; ${awaitFile("go")}; echo after; exit 3`);
      await awaitOutput(ctx, id, "before\n");
      await cut(ctx.env);
      // The env may not have noticed the lost connection yet, so the first poll may fail.
      const first = await ctx.env.pollBackground(id);
      await (first.ok ? assert.equal(first.value.running, true) : fails(first, "transport_lost"));
      await ctx.sh(": >go");
      assert.deepEqual(await outcomeOf(ctx, id), { stdout: "after\n", stderr: "", exitCode: 3 });
    },
  }),
];
