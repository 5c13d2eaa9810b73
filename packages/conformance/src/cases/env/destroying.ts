import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { type ExecutionEnv, FileError } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { Skip } from "../../kit/context.ts";
import { MIB } from "../../kit/data.ts";
import { awaitedLater, fails, forEach, must } from "../../kit/expect.ts";
import { fileCalls } from "../../kit/file-calls.ts";
import { assertGone, assertRunning, findGroupEscape } from "../../kit/processes.ts";
import { LONG_SLEEP, sleeper } from "../../kit/shell-text.ts";
import { createLatch, drain, Reader, startPausedWrite, whilePending } from "../../kit/streams.ts";
import { isLinux } from "../../kit/target.ts";

/** The contract allows `destroy` 10 s. The rest is a margin for a busy machine. */
const DESTROY_MS = 15_000;

async function destroyInTime(env: ExecutionEnv): Promise<void> {
  const start = performance.now();
  await env.destroy();
  const elapsed = Math.round(performance.now() - start);
  assert.ok(elapsed < DESTROY_MS, `destroy took ${elapsed} ms.`);
}

export const destroyingCases: Case[] = [
  ...clause(
    "Life cycle: destroy is idempotent, never throws, returns within 10 s and is safe during connect; later calls are destroyed.",
    {
      id: "destroy.later-calls",
      title: "destroy may overlap and be repeated, and every later call is destroyed",
      async run({ open, at }) {
        const { env, sh } = await open();
        await sh(": >f");
        const bound = await must(env.openBound(at("f")));
        await Promise.all([destroyInTime(env), destroyInTime(env)]);
        await destroyInTime(env);
        await forEach(fileCalls(env, at("f")), (call) => fails(call(), "destroyed"));
        await fails(env.exec("true"), "destroyed");
        await fails(env.connect(), "destroyed");
        await new Reader(env.execStream("true")).fails("destroyed");
        await fails(bound.read(), "destroyed", "invalid");
        await bound.close();
      },
    },
    {
      id: "destroy.unused",
      title: "disposing of an env destroys it, and does not connect one that was never used",
      async run({ create, prints, at }) {
        const env = await create({ init: `: >${quote(at("connected"))}` });
        await env[Symbol.asyncDispose]();
        await fails(env.exec("true"), "destroyed");
        await prints("ls -A", "");
      },
    },
    {
      id: "destroy.during-connect",
      title: "destroy ends a connect at any stage, and its callers are told",
      run: ({ create }) =>
        forEach([0, 10, 300], async (afterMs) => {
          const env = await create({ init: LONG_SLEEP });
          const [connecting, running] = [awaitedLater(env.connect()), awaitedLater(env.exec("true"))];
          await delay(afterMs);
          await destroyInTime(env);
          await fails(connecting, "destroyed");
          await fails(running, "destroyed");
        }),
    },
    {
      id: "destroy.stuck-write",
      title: "destroy returns in time although a write never ends",
      slowMs: 10_000,
      async run({ open, at, ended }) {
        const { env } = await open();
        const { writing, resume } = await startPausedWrite({ env, ended }, at("f"), ["one", "two"]);
        await destroyInTime(env).finally(resume);
        await writing;
      },
    },
  ),
  ...clause(
    "Life cycle: destroy ends every command, waits for writes in flight, and only then removes what the env created, never what it was attached to.",
    {
      id: "destroy.calls-in-flight",
      title: "commands and streams in flight end as destroyed",
      async run({ open, at }) {
        const { env, exec, stream, sh } = await open();
        await sh(`head -c ${16 * MIB} /dev/zero >big`);
        const file = await must(env.readStream(at("big")));
        const printed = createLatch();
        const running = exec(`echo start; ${LONG_SLEEP}`, { onStdout: printed.open });
        const unread = new Reader(stream("yes"));
        await whilePending(running, Promise.all([printed.opened, unread.until(1)]));
        await destroyInTime(env);
        const { partial, mayHaveRun } = await fails(running, "destroyed");
        assert.deepEqual({ stdout: partial.stdout, mayHaveRun }, { stdout: "start\n", mayHaveRun: true });
        await unread.fails("destroyed");
        await assert.rejects(drain(file), (error) => error instanceof FileError && error.code === "destroyed");
      },
    },
    {
      id: "destroy.processes",
      title: "destroy kills running commands and what finished ones left, and spares another env's",
      async run(context) {
        const ctx = await context.openBeside();
        const spared = context.stream(sleeper("other"));
        ctx.stream(sleeper("running", 'trap "" TERM'));
        await ctx.sh(`${sleeper("holding")} & ${sleeper("silent")} >/dev/null 2>&1 &`);
        await assertRunning(context, "running", "holding", "silent", "other");
        await destroyInTime(ctx.env);
        await assertGone(context, "running", "holding", "silent");
        await assertRunning(context, "other");
        await must(spared.kill());
      },
    },
    {
      id: "destroy.orphans",
      title: "destroy kills a daemon that left its group and dropped its variables",
      async run(context) {
        if (!isLinux(context)) throw new Skip("Only on Linux are orphans found that left both the group and the tree.");
        const ctx = await context.openBeside();
        const leave = await findGroupEscape(ctx);
        await ctx.sh(leave(`env -i PATH="$PATH" ${sleeper("daemon")} </dev/null >/dev/null 2>&1`));
        await assertRunning(context, "daemon");
        await destroyInTime(ctx.env);
        await assertGone(context, "daemon");
      },
    },
    {
      id: "destroy.waits-for-writes",
      title: "a write in flight succeeds before destroy returns",
      async run({ open, ended }) {
        const { env } = await open();
        const folder = await must(env.createTempDir());
        const { writing, resume } = await startPausedWrite({ env, ended }, `${folder}/f`, ["one", "two"]);
        const destroying = awaitedLater(env.destroy());
        await whilePending(destroying, delay(500));
        resume();
        await must(writing);
        await destroying;
      },
    },
    {
      id: "destroy.keeps-attached",
      title: "destroy leaves the cwd that the env was given, with the last write whole in it",
      async run(context) {
        await context.openBeside();
        const { env, at } = await context.open({ cwd: context.dir });
        const half = new Uint8Array(MIB);
        const { writing, resume } = await startPausedWrite({ ...context, env }, at("f"), [half, half]);
        resume();
        await destroyInTime(env);
        await context.prints("echo $(wc -c <f); ls -A", `${2 * MIB}\nf\n`);
        await must(writing);
      },
    },
  ),
];
