import assert from "node:assert/strict";
import { type ExecOutput, type ExecResult, FileError } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { MIB } from "../../kit/data.ts";
import { eventually, fails, forEach, gives, must } from "../../kit/expect.ts";
import { fileCalls } from "../../kit/file-calls.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { awaitGone } from "../../kit/processes.ts";
import { LONG_SLEEP } from "../../kit/shell-text.ts";
import { createLatch, drain, Reader, startPausedWrite, whilePending } from "../../kit/streams.ts";

/** Starts a command that appends a line to the file `runs` each time it runs, and waits for its first output. */
async function startCounted({ exec }: Fixture): Promise<{ running: ExecResult<ExecOutput> }> {
  const printed = createLatch();
  const running = exec(`echo x >>runs; echo start; ${LONG_SLEEP}`, { onStdout: printed.open });
  await whilePending(running, printed.opened);
  return { running };
}

async function assertLostOnce(ctx: Fixture, running: ExecResult<ExecOutput>, recover?: () => unknown): Promise<void> {
  const { mayHaveRun, retryable, partial } = await fails(running, "transport_lost").finally(recover);
  assert.deepEqual(
    { mayHaveRun, retryable, stdout: partial.stdout },
    { mayHaveRun: true, retryable: true, stdout: "start\n" },
  );
  await ctx.prints("cat runs", "x\n");
}

export const faultCases: Case[] = [
  ...clause(
    "Errors: after transport_lost, a call that may have run is never sent again, and the next call reconnects.",
    {
      id: "transport.cut-command",
      title: "a command whose link is cut is transport_lost, may have run, and is not run again",
      async run({ fault, open }) {
        const cut = fault("cutTransport");
        const ctx = await open();
        const { running } = await startCounted(ctx);
        await cut(ctx.env);
        await assertLostOnce(ctx, running);
      },
    },
    {
      id: "transport.cut-input",
      title: "a command whose link is cut does not take its input so far for the whole",
      async run({ fault, open }) {
        const cut = fault("cutTransport");
        const ctx = await open();
        const command = ctx.stream("echo $$ >reader.pid; echo start; cat >/dev/null; : >whole", { stdin: "pipe" });
        const reader = new Reader(command);
        await must(command.write("half"));
        await reader.until("start\n");
        await cut(ctx.env);
        await reader.fails("transport_lost");
        await awaitGone(ctx, "reader");
        await ctx.prints("ls", "reader.pid\n");
      },
    },
    {
      id: "transport.cut-idle",
      title: "after a cut while idle, the env carries on with its variables and temporary files",
      async run({ fault, open, dir }) {
        const cut = fault("cutTransport");
        const { env, prints } = await open({
          init: `mkdir -p ${quote(dir)}; echo ran >>${quote(dir)}/count; export KEPT=1`,
        });
        const file = await must(env.createTempFile());
        await cut(env);
        // The env may not have noticed the lost connection yet. The call may then fail, but must not return false.
        const first = await env.exists(file);
        await (first.ok ? gives(first, true) : fails(first, "transport_lost"));
        await gives(env.exists(file), true);
        await prints("echo $KEPT; cat count", "1\nran\n");
      },
    },
    {
      id: "transport.cut-streams",
      title: "a cut ends a command's stream with an error and a file's with a FileError, never as if whole",
      async run({ fault, open, at }) {
        const cut = fault("cutTransport");
        const { env, sh, stream } = await open();
        await sh(`head -c ${32 * MIB} /dev/zero >big`);
        const file = await must(env.readStream(at("big")));
        const command = new Reader(stream(`echo start; ${LONG_SLEEP}`));
        await command.until("start\n");
        await cut(env);
        await command.fails("transport_lost");
        // A stream that requests each chunk separately may survive the lost connection. It must then be complete.
        await drain(file).then(
          ({ length }) => assert.equal(length, 32 * MIB),
          (error: unknown) => assert.ok(error instanceof FileError && error.code === "transport_lost", String(error)),
        );
      },
    },
    {
      id: "transport.cut-write",
      title: "a write whose link is cut halfway leaves the old content and no litter",
      async run({ fault, open, at, ended }) {
        const cut = fault("cutTransport");
        const { env, sh, prints } = await open();
        await sh("printf old >f");
        const half = new Uint8Array(MIB);
        const { writing, resume } = await startPausedWrite({ env, ended }, at("f"), [half, half]);
        await cut(env);
        await fails(writing, "transport_lost").finally(resume);
        await prints("cat f", "old");
        await eventually("The staged content was left behind.", async () => (await sh("ls -A")) === "f\n");
      },
    },
    {
      id: "transport.stall",
      title: "a link that goes silent fails the calls on it, and the next call reconnects",
      async run({ fault, open }) {
        const stall = fault("stallTransport");
        const ctx = await open();
        const { running } = await startCounted(ctx);
        await assertLostOnce(ctx, running, await stall(ctx.env));
      },
    },
  ),
  ...clause(
    "Errors: environment_lost means that the sandbox is gone, and is final: no env carries on in a fresh one.",
    {
      id: "transport.environment-lost",
      title: "when the sandbox is gone, every call is environment_lost, for good",
      async run({ fault, open, at }) {
        const lose = fault("loseEnvironment");
        const ctx = await open();
        const { running } = await startCounted(ctx);
        await lose(ctx.env);
        // The command may be reported as killed by a signal before the env notices that the sandbox is gone.
        const result = await running;
        if (result.ok) assert.ok(result.value.exitCode > 128, `The command exited with ${result.value.exitCode}.`);
        else await fails(result, "environment_lost", "transport_lost");
        assert.equal((await fails(ctx.env.exists(at("runs")), "environment_lost")).retryable, false);
        await forEach(fileCalls(ctx.env, at("runs")), (call) => fails(call(), "environment_lost"));
        await fails(ctx.exec("true"), "environment_lost");
        await fails(ctx.env.connect(), "environment_lost");
      },
    },
  ),
];
