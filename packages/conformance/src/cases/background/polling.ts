import assert from "node:assert/strict";
import { awaitOutput, LONG_WAIT, outcomeOf, pollUntil, startJob } from "../../kit/background.ts";
import { type Case, clause } from "../../kit/case.ts";
import { MIB } from "../../kit/data.ts";
import { awaitedLater, eventually, fails, must } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { awaitFile, filler, lineOf, printBytes, repeat } from "../../kit/shell-text.ts";

const KEPT = 4 * MIB;

/** Waits for a job to exit without calling `pollBackground`, which would consume its output. */
function awaitEnd({ env }: Fixture, id: string): Promise<void> {
  return eventually("The background command has not ended.", async () =>
    (await must(env.listBackground())).some((entry) => entry.id === id && !entry.running),
  );
}

export const backgroundPollCases: Case[] = [
  ...clause(
    "Commands: a poll gives what is new since its cursor, or without one since the last poll that arrived.",
    {
      id: "background.cursor",
      title: "a cursor can be used again, and only with its own command",
      async run(ctx) {
        const { env, sh } = ctx;
        const id = await startJob(ctx, `printf one; ${awaitFile("go")}; printf two; printf err >&2`);
        const first = await awaitOutput(ctx, id, "one");
        const quiet = { stdout: "", stderr: "", dropped: {}, running: true, cursor: first.cursor };
        assert.deepEqual(await must(env.pollBackground(id)), quiet);
        await sh(": >go");
        const rest = await pollUntil(ctx, id);
        assert.deepEqual(
          { ...rest, cursor: "" },
          { ...quiet, stdout: "two", stderr: "err", running: false, exitCode: 0, cursor: "" },
        );
        assert.deepEqual(await must(env.pollBackground(id, { cursor: first.cursor })), rest);
        assert.deepEqual(await must(env.pollBackground(id, LONG_WAIT)), { ...rest, stdout: "", stderr: "" });
        await fails(env.pollBackground(await startJob(ctx, "echo other"), { cursor: first.cursor }), "invalid");
      },
    },
    {
      id: "background.wait",
      title: "a poll waits for output, for its waitMs or for its signal, and an aborted one loses nothing",
      async run(ctx) {
        const { env, sh } = ctx;
        const id = await startJob(ctx, `${awaitFile("go")}; echo now; ${awaitFile("stop")}`);
        const start = performance.now();
        assert.equal((await must(env.pollBackground(id, { waitMs: 300 }))).running, true);
        assert.ok(performance.now() - start >= 290, "The poll did not wait.");
        await fails(env.pollBackground(id, { ...LONG_WAIT, abortSignal: AbortSignal.timeout(100) }), "aborted");
        const waiting = awaitedLater(env.pollBackground(id, LONG_WAIT));
        await sh(": >go");
        const { stdout, running } = await must(waiting);
        assert.deepEqual({ stdout, running }, { stdout: "now\n", running: true });
        await sh(": >stop");
      },
    },
    {
      id: "background.overlap",
      title: "polls that overlap give each byte once",
      async run(ctx) {
        const id = await startJob(ctx, "echo once");
        await awaitEnd(ctx, id);
        const polls = await Promise.all([1, 2, 3].map(() => must(ctx.env.pollBackground(id))));
        assert.equal(polls.map(({ stdout }) => stdout).join(""), "once\n");
      },
    },
    {
      id: "background.characters",
      title: "a character that is split between two polls comes whole, and other bytes are substituted",
      async run(ctx) {
        const [before, after] = [Buffer.of(0x61, 0, 0xff, 0xe2, 0x82), Buffer.of(0xac, 0xe2)].map(printBytes);
        const id = await startJob(ctx, `${before}; ${awaitFile("go")}; ${after}`);
        await awaitOutput(ctx, id, "a\0\ufffd");
        await ctx.sh(": >go");
        assert.equal((await outcomeOf(ctx, id)).stdout, "€\ufffd");
      },
    },
    {
      id: "background.children",
      title: "it has ended although a child holds its output, and what that child prints is still given",
      async run(ctx) {
        const id = await startJob(ctx, `(${awaitFile("go")}; echo late) & echo main; exit 4`);
        assert.deepEqual(await outcomeOf(ctx, id), { stdout: "main\n", stderr: "", exitCode: 4 });
        await ctx.sh(": >go");
        let late = "";
        await eventually("The child's output did not come.", async () => {
          late += (await must(ctx.env.pollBackground(id))).stdout;
          return late === "late\n";
        });
      },
    },
  ),
  ...clause(
    "Commands: the last 4 MiB of each background stream are kept, and what was dropped is reported.",
    {
      id: "background.whole",
      title: "output within the bound comes whole, in however many writes and polls",
      async run(ctx) {
        const lines = Array.from({ length: 300 }, (_, index) => `${index + 1}\n`).join("");
        const id = await startJob(ctx, `${repeat(300, "echo $i")}; ${filler(3 * MIB)}; echo end`);
        const { stdout } = await outcomeOf(ctx, id);
        assert.ok(stdout === `${lines}${lineOf("y").repeat(3 * 1024)}end\n`, `Got ${stdout.length} other characters.`);
      },
    },
    {
      id: "background.bounded",
      title: "a command that no one polls is not held up, and its poll counts exactly what is gone",
      async run(ctx) {
        const id = await startJob(ctx, `echo first; echo kept >&2; ${filler(12 * MIB)}; printf LAST`);
        await awaitEnd(ctx, id);
        const { stdout, stderr, dropped } = await must(ctx.env.pollBackground(id));
        assert.deepEqual(
          { stderr, dropped },
          { stderr: "kept\n", dropped: { stdout: { at: 0, bytes: "first\nLAST".length + 12 * MIB - KEPT } } },
        );
        assert.ok(
          stdout === `${lineOf("y").repeat(KEPT / 1024)}LAST`.slice(-KEPT),
          "The tail is not what was printed.",
        );
      },
    },
  ),
];
