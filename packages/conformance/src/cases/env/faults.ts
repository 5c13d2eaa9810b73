import assert from "node:assert/strict";
import { type ExecOutput, type ExecResult, FileError } from "@execenv/core";
import { type Case, clause } from "../../kit/case.ts";
import { MIB } from "../../kit/data.ts";
import { eventually, fails, forEach, gives, must, started } from "../../kit/expect.ts";
import { fileCalls } from "../../kit/file-calls.ts";
import { awaitGone } from "../../kit/processes.ts";
import { LINGER, quote } from "../../kit/shell-text.ts";
import type { Site } from "../../kit/site.ts";
import { createGate, drain, during, haltingSource, Reader } from "../../kit/streams.ts";

/** Starts a command that counts its runs, and waits until it has printed. */
async function startCounted({ exec }: Site): Promise<{ running: ExecResult<ExecOutput> }> {
  const printed = createGate();
  const running = exec(`echo x >>runs; echo start; ${LINGER}`, { onStdout: printed.open });
  await during(running, printed.opened);
  return { running };
}

async function assertLostOnce(site: Site, running: ExecResult<ExecOutput>, recover?: () => unknown): Promise<void> {
  const { mayHaveRun, retryable, partial } = await fails(running, "transport_lost").finally(recover);
  assert.deepEqual(
    { mayHaveRun, retryable, stdout: partial.stdout },
    { mayHaveRun: true, retryable: true, stdout: "start\n" },
  );
  await site.prints("cat runs", "x\n");
}

export const faultCases: Case[] = [
  ...clause(
    "Errors: after transport_lost, a call that may have run is never sent again, and the next call reconnects.",
    {
      id: "transport.cut-command",
      title: "a command whose link is cut is transport_lost, may have run, and is not run again",
      async run({ fault, open }) {
        const cut = fault("cutTransport");
        const site = await open();
        const { running } = await startCounted(site);
        await cut(site.env);
        await assertLostOnce(site, running);
      },
    },
    {
      id: "transport.cut-input",
      title: "a command whose link is cut does not take its input so far for the whole",
      async run({ fault, open }) {
        const cut = fault("cutTransport");
        const site = await open();
        const command = site.stream("echo $$ >reader.pid; echo start; cat >/dev/null; : >whole", { stdin: "pipe" });
        const reader = new Reader(command);
        await must(command.write("half"));
        await reader.until("start\n");
        await cut(site.env);
        await reader.fails("transport_lost");
        await awaitGone(site, "reader");
        await site.prints("ls", "reader.pid\n");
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
        // The env may not have heard of the cut yet. Then it fails, but it must not say that the file is missing.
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
        const command = new Reader(stream(`echo start; ${LINGER}`));
        await command.until("start\n");
        await cut(env);
        await command.fails("transport_lost");
        // A stream that asks for each part in turn may outlive the cut, but then it is whole.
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
        const { source, halted, resume } = haltingSource(ended, new Uint8Array(MIB), new Uint8Array(MIB));
        const writing = started(env.writeStream(at("f"), source));
        await during(writing, halted);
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
        const site = await open();
        const { running } = await startCounted(site);
        await assertLostOnce(site, running, await stall(site.env));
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
        const site = await open();
        const { running } = await startCounted(site);
        await lose(site.env);
        // A command may see its own death before the env sees the sandbox's.
        const result = await running;
        if (result.ok) assert.ok(result.value.exitCode > 128, `The command exited with ${result.value.exitCode}.`);
        else await fails(result, "environment_lost", "transport_lost");
        assert.equal((await fails(site.env.exists(at("runs")), "environment_lost")).retryable, false);
        await forEach(fileCalls(site.env, at("runs")), (call) => fails(call(), "environment_lost"));
        await fails(site.exec("true"), "environment_lost");
        await fails(site.env.connect(), "environment_lost");
      },
    },
  ),
];
