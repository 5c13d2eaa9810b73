import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { fails, forEach, must } from "../../kit/expect.ts";
import { assertGone, assertRunning, findGroupLeaver, isRunning, toPid } from "../../kit/processes.ts";
import { awaitFile, LINGER, lingerAs, repeat } from "../../kit/shell-text.ts";
import type { Site } from "../../kit/site.ts";
import { createGate, during } from "../../kit/streams.ts";
import { isLinux } from "../../kit/target.ts";

/** Long enough for a command to set itself up on a busy machine. */
const TIMEOUT_MS = 3000;

/** Aborts a command once it has printed `start` and the named processes run. Gives how long the abort took. */
async function abortOnceStarted(site: Site, text: string, ...names: string[]): Promise<number> {
  const controller = new AbortController();
  const printed = createGate();
  const running = site.exec(text, { abortSignal: controller.signal, onStdout: printed.open });
  await during(running, printed.opened);
  await assertRunning(site, ...names);
  const start = performance.now();
  controller.abort();
  const error = await fails(running, "aborted");
  const elapsed = performance.now() - start;
  assert.deepEqual(
    { stdout: error.partial.stdout, mayHaveRun: error.mayHaveRun },
    { stdout: "start\n", mayHaveRun: true },
  );
  await assertGone(site, ...names);
  return elapsed;
}

export const timeoutCases: Case[] = [
  ...clause(
    "Commands: a timeout or abort sends TERM, then KILL after 1 s, to the command's group and descendants, on Linux also to orphans that left both, and returns when they are gone.",
    {
      id: "timeout.kills",
      title: "a timeout keeps the output so far and kills a command that ignores TERM, with its child",
      async run(site) {
        const start = performance.now();
        const text = `trap "" TERM; echo start; echo warning >&2; echo $$ >shell.pid; ${LINGER} & echo $! >child.pid; wait`;
        const error = await fails(site.exec(text, { timeoutMs: TIMEOUT_MS }), "timeout");
        assert.ok(performance.now() - start >= TIMEOUT_MS, "The timeout came early.");
        assert.deepEqual(error.partial, { stdout: "start\n", stderr: "warning\n", dropped: {} });
        assert.equal(error.mayHaveRun, true);
        await assertGone(site, "shell", "child");
      },
    },
    {
      id: "timeout.after-stdin",
      title: "a timeout kills a command whose input has ended",
      async run(site) {
        await fails(
          site.exec(`cat >/dev/null; echo $$ >shell.pid; ${LINGER}`, { stdin: "x", timeoutMs: TIMEOUT_MS }),
          "timeout",
        );
        await assertGone(site, "shell");
      },
    },
    {
      id: "timeout.at-once",
      title: "a timeout that comes while the command is still starting leaves nothing running",
      async run(site) {
        await forEach([1, 3, 10, 30], async (timeoutMs) => {
          await fails(site.exec(`${awaitFile("go")}; : >late`, { timeoutMs }), "timeout");
        });
        await site.prints(": >go; sleep 0.5; ls", "go\n");
      },
    },
    {
      id: "abort.term-first",
      title: "an abort sends TERM first, and is an error even if the command then exits with 0",
      async run(site) {
        await abortOnceStarted(site, `trap ': >term; exit 0' TERM; ${lingerAs("child")} & echo start; wait`, "child");
        await site.sh("test -e term");
      },
    },
    {
      id: "abort.kill-later",
      title: "a child that ignores TERM gets a second, and is killed although its parent has gone",
      async run(site) {
        const text = `${lingerAs("child", 'trap "" TERM')} >/dev/null 2>&1 & echo start; wait`;
        const elapsed = await abortOnceStarted(site, text, "child");
        assert.ok(elapsed > 900 && elapsed < 15_000, `The abort took ${Math.round(elapsed)} ms.`);
      },
    },
    {
      id: "abort.group",
      title: "an abort kills pipelines, orphans in the group and stopped children",
      async run(site) {
        const stop = `${lingerAs("stopped")} & ${awaitFile("stopped.pid")}; kill -s STOP $!`;
        const text = `(${lingerAs("orphan")} &); ${stop}; echo start; ${lingerAs("left")} | ${lingerAs("right")}`;
        await abortOnceStarted(site, text, "orphan", "stopped", "left", "right");
      },
    },
    {
      id: "abort.descendants",
      title: "an abort kills a child that left the process group",
      async run(site) {
        const leave = await findGroupLeaver(site);
        await abortOnceStarted(site, `${leave(lingerAs("child", 'trap "" TERM'))} echo start; wait`, "child");
      },
    },
    {
      id: "abort.orphans",
      title: "an abort kills an orphan that left the group and dropped its variables and its output",
      async run(site) {
        if (!isLinux(site)) throw new Skip("Only on Linux are orphans found that left both the group and the tree.");
        const leave = await findGroupLeaver(site);
        const orphan = leave(`env -i PATH="$PATH" ${lingerAs("orphan")} </dev/null >/dev/null 2>&1`);
        await abortOnceStarted(site, `(${orphan}); echo start; ${LINGER}`, "orphan");
      },
    },
    {
      id: "abort.spares-others",
      title: "an abort spares other commands, and what earlier ones left behind",
      async run({ open }) {
        const site = await open();
        site.stream(lingerAs("neighbour"));
        await site.sh(`${lingerAs("earlier")} >/dev/null 2>&1 & ${awaitFile("earlier.pid")}`);
        await abortOnceStarted(site, `${lingerAs("child", 'trap "" TERM')} & echo start; wait`, "child");
        await assertRunning(site, "neighbour", "earlier");
      },
    },
    {
      id: "abort.all-busy",
      title: "aborts get through while thirty commands run or queue",
      async run({ open }) {
        const site = await open();
        const controllers = Array.from({ length: 30 }, () => new AbortController());
        const printed = createGate();
        const calls = controllers.map(({ signal }, index) =>
          site.exec(`echo $$ >${index}.pid; echo start; exec ${LINGER}`, {
            abortSignal: signal,
            onStdout: printed.open,
          }),
        );
        await during(Promise.race(calls), printed.opened);
        for (const controller of controllers) controller.abort();
        for (const call of calls) await fails(call, "aborted");
        for (const pid of (await site.sh("cat *.pid")).trim().split("\n")) {
          assert.ok(!(await isRunning(site, toPid(pid))), `An aborted command (${pid}) is still running.`);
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
        await fails(strict.exec(LINGER), "timeout");
        await fails(strict.exec(LINGER, { timeoutMs: 500_000 }), "timeout");
        await fails(strict.execStream(LINGER).wait(), "timeout");
        await fails(lax.exec(LINGER, { timeoutMs: 200 }), "timeout");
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
    async run(site) {
      const text = `echo $$ >shell.pid; ${repeat(5, "echo o; sleep 0.1")}; ${repeat(9, "sleep 0.25; echo e >&2")}; exec ${LINGER}`;
      const error = await fails(site.exec(text, { idleTimeoutMs: 2000 }), "timeout");
      assert.equal(error.reason, "idle");
      assert.deepEqual(error.partial, { stdout: "o\n".repeat(5), stderr: "e\n".repeat(9), dropped: {} });
      await assertGone(site, "shell");
    },
  }),
];
