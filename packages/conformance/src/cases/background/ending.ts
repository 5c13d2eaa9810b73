import assert from "node:assert/strict";
import { awaitOutput, gather, outcomeOf, startJob } from "../../kit/background.ts";
import { type Case, clause } from "../../kit/case.ts";
import { fails, gives, must } from "../../kit/expect.ts";
import { assertGone, assertRunning, awaitGone, findGroupLeaver } from "../../kit/processes.ts";
import { awaitFile, lingerAs } from "../../kit/shell-text.ts";

export const backgroundEndCases: Case[] = [
  ...clause(
    "Commands: a background kill reaches what a timeout does and no other command, and keeps the output.",
    {
      id: "background.kill",
      title: "killBackground sends TERM and then KILL, also to children that left the group",
      async run(site) {
        const { env } = site;
        const leave = await findGroupLeaver(site);
        const children = `${leave(lingerAs("away"))} ${lingerAs("deaf", 'trap "" TERM')} &`;
        const id = await startJob(site, `trap 'echo bye; exit 6' TERM; ${children} wait`);
        const other = await startJob(site, `exec ${lingerAs("other")}`);
        await assertRunning(site, "away", "deaf", "other");
        await must(env.killBackground(id));
        await assertGone(site, "away", "deaf");
        const { stdout, running, exitCode } = await must(env.pollBackground(id));
        assert.deepEqual({ stdout, running, exitCode }, { stdout: "bye\n", running: false, exitCode: 6 });
        await must(env.killBackground(id));
        await assertRunning(site, "other");
        await must(env.killBackground(other));
        assert.equal((await must(env.pollBackground(other))).exitCode, 143);
      },
    },
    {
      id: "background.kill-left",
      title: "killBackground ends what a command that has exited left running",
      async run(site) {
        const id = await startJob(site, `${lingerAs("left")} >/dev/null 2>&1 &`);
        await gather(site, id);
        await assertRunning(site, "left");
        await must(site.env.killBackground(id));
        await assertGone(site, "left");
      },
    },
    {
      id: "background.kill-now",
      title: "killBackgroundNow answers at once, kills, and can be called again",
      async run(site) {
        const { env } = site;
        const id = await startJob(site, `${lingerAs("child")} & exec ${lingerAs("leader", 'trap "" TERM')}`);
        await assertRunning(site, "child", "leader");
        assert.match(env.killBackgroundNow(id), /^(killed|no_pgid)$/);
        await awaitGone(site, "child");
        assert.equal((await gather(site, id)).exitCode, 137);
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
        const site = await open();
        const { env } = site;
        const text = `exec ${lingerAs("job")}`;
        const ended = await startJob(site, ["true"]);
        const running = await startJob(site, text);
        await gather(site, ended);
        await assertRunning(site, "job");
        await gives(env.listBackground(), [
          { id: ended, command: ["true"], running: false },
          { id: running, command: text, running: true },
        ]);
        await env.disposeBackgroundShells();
        await assertGone(site, "job");
        await gives(env.listBackground(), []);
        await fails(env.pollBackground(running), "not_found");
        assert.equal((await outcomeOf(site, await startJob(site, "echo next"))).stdout, "next\n");
      },
    },
    {
      id: "background.destroy",
      title: "destroy ends a background command and a poll that waits for it",
      async run({ openBeside, ...shared }) {
        const site = await openBeside();
        const id = await startJob(site, `exec ${lingerAs("job")}`);
        await assertRunning(shared, "job");
        const waiting = site.env.pollBackground(id, { waitMs: 100_000 });
        await site.env.destroy();
        await assertGone(shared, "job");
        const poll = await waiting;
        await (poll.ok ? assert.equal(poll.value.running, false) : fails(poll, "destroyed"));
        await fails(site.env.listBackground(), "destroyed");
      },
    },
  ),
  ...clause("Commands: a background command and its output survive a reconnect.", {
    id: "transport.cut-background",
    title: "a cut loses neither a background command, nor its output, nor its status",
    async run({ fault, open }) {
      const cut = fault("cutTransport");
      const site = await open();
      const id = await startJob(site, `echo before; ${awaitFile("go")}; echo after; exit 3`);
      await awaitOutput(site, id, "before\n");
      await cut(site.env);
      // The env may not have heard of the cut yet.
      const first = await site.env.pollBackground(id);
      await (first.ok ? assert.equal(first.value.running, true) : fails(first, "transport_lost"));
      await site.sh(": >go");
      assert.deepEqual(await outcomeOf(site, id), { stdout: "after\n", stderr: "", exitCode: 3 });
    },
  }),
];
