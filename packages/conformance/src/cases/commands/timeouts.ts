import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { fails, forEach, must } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { assertGone, assertRunning, findGroupEscape, isRunning, toPid } from "../../kit/processes.ts";
import { awaitFile, LONG_SLEEP, repeat, sleeper } from "../../kit/shell-text.ts";
import { createLatch, whilePending } from "../../kit/streams.ts";
import { isLinux } from "../../kit/target.ts";

/** Long enough for a command to set itself up on a busy machine. */
const TIMEOUT_MS = 3000;

/** Aborts a command once it has printed `start` and the named processes run. Returns how long the abort took, in ms. */
async function abortOnceStarted(ctx: Fixture, text: string, ...names: string[]): Promise<number> {
  const controller = new AbortController();
  const printed = createLatch();
  const running = ctx.exec(text, { abortSignal: controller.signal, onStdout: printed.open });
  await whilePending(running, printed.opened);
  await assertRunning(ctx, ...names);
  const start = performance.now();
  controller.abort();
  const error = await fails(running, "aborted");
  const elapsed = performance.now() - start;
  assert.deepEqual(
    { stdout: error.partial.stdout, mayHaveRun: error.mayHaveRun },
    { stdout: "start\n", mayHaveRun: true },
  );
  await assertGone(ctx, ...names);
  return elapsed;
}

export const timeoutCases: Case[] = [
  ...clause(
    "Commands: a timeout or abort sends TERM, then KILL after 1 s, to the command's group and descendants, on Linux also to orphans that left both, and returns when they are gone.",
    {
      id: "timeout.kills",
      title: "a timeout keeps the output so far and kills a command that ignores TERM, with its child",
      async run(ctx) {
        const start = performance.now();
        const text = `trap "" TERM; echo start; echo warning >&2; echo $$ >shell.pid; ${LONG_SLEEP} & echo $! >child.pid; wait`;
        const error = await fails(ctx.exec(text, { timeoutMs: TIMEOUT_MS }), "timeout");
        assert.ok(performance.now() - start >= TIMEOUT_MS, "The timeout came early.");
        assert.deepEqual(error.partial, { stdout: "start\n", stderr: "warning\n", dropped: {} });
        assert.equal(error.mayHaveRun, true);
        await assertGone(ctx, "shell", "child");
      },
    },
    {
      id: "timeout.after-stdin",
      title: "a timeout kills a command whose input has ended",
      async run(ctx) {
        await fails(
          ctx.exec(`cat >/dev/null; echo $$ >shell.pid; ${LONG_SLEEP}`, { stdin: "x", timeoutMs: TIMEOUT_MS }),
          "timeout",
        );
        await assertGone(ctx, "shell");
      },
    },
    {
      id: "timeout.at-once",
      title: "a timeout that comes while the command is still starting leaves nothing running",
      async run(ctx) {
        await forEach([1, 3, 10, 30], async (timeoutMs) => {
          await fails(ctx.exec(`${awaitFile("go")}; : >late`, { timeoutMs }), "timeout");
        });
        await ctx.prints(": >go; sleep 0.5; ls", "go\n");
      },
    },
    {
      id: "abort.term-first",
      title: "an abort sends TERM first, and is an error even if the command then exits with 0",
      async run(ctx) {
        await abortOnceStarted(ctx, `trap ': >term; exit 0' TERM; ${sleeper("child")} & echo start; wait`, "child");
        await ctx.sh("test -e term");
      },
    },
    {
      id: "abort.kill-later",
      title: "a child that ignores TERM gets a second, and is killed although its parent has gone",
      async run(ctx) {
        const text = `${sleeper("child", 'trap "" TERM')} >/dev/null 2>&1 & echo start; wait`;
        const elapsed = await abortOnceStarted(ctx, text, "child");
        assert.ok(elapsed > 900 && elapsed < 15_000, `The abort took ${Math.round(elapsed)} ms.`);
      },
    },
    {
      id: "abort.group",
      title: "an abort kills pipelines, orphans in the group and stopped children",
      async run(ctx) {
        const stop = `${sleeper("stopped")} & ${awaitFile("stopped.pid")}; kill -s STOP $!`;
        const text = `(${sleeper("orphan")} &); ${stop}; echo start; ${sleeper("left")} | ${sleeper("right")}`;
        await abortOnceStarted(ctx, text, "orphan", "stopped", "left", "right");
      },
    },
    {
      id: "abort.descendants",
      title: "an abort kills a child that left the process group",
      async run(ctx) {
        const leave = await findGroupEscape(ctx);
        await abortOnceStarted(ctx, `${leave(sleeper("child", 'trap "" TERM'))} echo start; wait`, "child");
      },
    },
    {
      id: "abort.orphans",
      title: "an abort kills an orphan that left the group and dropped its variables and its output",
      async run(ctx) {
        if (!isLinux(ctx)) throw new Skip("Only on Linux are orphans found that left both the group and the tree.");
        const leave = await findGroupEscape(ctx);
        const orphan = leave(`env -i PATH="$PATH" ${sleeper("orphan")} </dev/null >/dev/null 2>&1`);
        await abortOnceStarted(ctx, `(${orphan}); echo start; ${LONG_SLEEP}`, "orphan");
      },
    },
    {
      id: "abort.spares-others",
      title: "an abort spares other commands, and what earlier ones left behind",
      async run({ open }) {
        const ctx = await open();
        ctx.stream(sleeper("neighbour"));
        await ctx.sh(`${sleeper("earlier")} >/dev/null 2>&1 & ${awaitFile("earlier.pid")}`);
        await abortOnceStarted(ctx, `${sleeper("child", 'trap "" TERM')} & echo start; wait`, "child");
        await assertRunning(ctx, "neighbour", "earlier");
      },
    },
    {
      id: "abort.all-busy",
      title: "aborts get through while thirty commands run or queue",
      async run({ open }) {
        const ctx = await open();
        const controllers = Array.from({ length: 30 }, () => new AbortController());
        const printed = createLatch();
        const calls = controllers.map(({ signal }, index) =>
          ctx.exec(`echo $$ >${index}.pid; echo start; exec ${LONG_SLEEP}`, {
            abortSignal: signal,
            onStdout: printed.open,
          }),
        );
        await whilePending(Promise.race(calls), printed.opened);
        for (const controller of controllers) controller.abort();
        for (const call of calls) await fails(call, "aborted");
        for (const pid of (await ctx.sh("cat *.pid")).trim().split("\n")) {
          assert.ok(!(await isRunning(ctx, toPid(pid))), `An aborted command (${pid}) is still running.`);
        }
      },
    },
  ),
  ...clause(
    "Commands: there is no timeout unless timeoutMs or execTimeoutMs is set; the smaller applies, and counts from the command's start.",
    {
      id: "timeout.none",
      title: "with no timeout, a silent command runs for over a minute",
      slowMs: 70_000,
      run: async ({ open }) => (await open({ execTimeoutMs: undefined })).prints("sleep 70; echo ok", "ok\n"),
    },
    {
      id: "timeout.smaller",
      title: "the smaller of timeoutMs and execTimeoutMs applies",
      async run({ create }) {
        const [strict, lax] = [await create({ execTimeoutMs: 200 }), await create({ execTimeoutMs: 500_000 })];
        await fails(strict.exec(LONG_SLEEP), "timeout");
        await fails(strict.exec(LONG_SLEEP, { timeoutMs: 500_000 }), "timeout");
        await fails(strict.execStream(LONG_SLEEP).wait(), "timeout");
        await fails(lax.exec(LONG_SLEEP, { timeoutMs: 200 }), "timeout");
      },
    },
    {
      id: "timeout.from-start",
      title: "the time that a command waits to start does not count",
      async run({ create }) {
        const env = await create({ init: `sleep ${TIMEOUT_MS / 1000}` });
        assert.equal((await must(env.exec("echo ok", { timeoutMs: TIMEOUT_MS }))).stdout, "ok\n");
      },
    },
    {
      id: "timeout.very-long",
      title: "a timeout too long for one timer does not come at once",
      run: ({ prints }) => prints("sleep 0.2; echo ok", "ok\n", { timeoutMs: 2 ** 40, idleTimeoutMs: 2 ** 31 }),
    },
  ),
  ...clause("Commands: idleTimeoutMs is a timeout with the reason idle after that long without output.", {
    id: "timeout.idle",
    title: "output on either stream puts off the idle timeout, and silence brings it",
    async run(ctx) {
      const text = `echo $$ >shell.pid; ${repeat(5, "echo o; sleep 0.1")}; ${repeat(9, "sleep 0.25; echo e >&2")}; exec ${LONG_SLEEP}`;
      const error = await fails(ctx.exec(text, { idleTimeoutMs: 2000 }), "timeout");
      assert.equal(error.reason, "idle");
      assert.deepEqual(error.partial, { stdout: "o\n".repeat(5), stderr: "e\n".repeat(9), dropped: {} });
      await assertGone(ctx, "shell");
    },
  }),
];
