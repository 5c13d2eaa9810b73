import assert from "node:assert/strict";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { MIB } from "../../kit/data.ts";
import { exited, gives, must } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { assertRunning, findGroupEscape } from "../../kit/processes.ts";
import { awaitFile, filler, LONG_SLEEP, repeat, sleeper } from "../../kit/shell-text.ts";
import { Reader } from "../../kit/streams.ts";

/** The contract lets a call wait 2 s for output after its command exits. The rest is a margin for a busy machine. */
const MAX_WAIT_MS = 10_000;

/** Runs a command that starts `child` in the background and exits. Asserts that the call does not wait for it. */
async function assertDoesNotWaitFor(ctx: Fixture, child: string): Promise<void> {
  let upAt = Number.NaN;
  const onStdout = (text: string): void => {
    if (text.includes("up")) upAt = performance.now();
  };
  const { stdout, exitCode, outputOpen } = await must(
    ctx.exec(`${child} ${awaitFile("child.pid")}; echo up; exit 5`, { onStdout }),
  );
  const waited = performance.now() - upAt;
  assert.deepEqual(
    { stdout: stdout.replaceAll("t\n", ""), exitCode, outputOpen },
    { stdout: "up\n", exitCode: 5, outputOpen: true },
  );
  assert.ok(waited < MAX_WAIT_MS, `The call ended ${Math.round(waited)} ms after the command's exit.`);
  await assertRunning(ctx, "child");
}

const NOISY_CHILD = `sh -c ${quote(`echo $$ >child.new; mv child.new child.pid; ${repeat(2000, "[ -e child.pid ] || exit; echo t; sleep 0.05")}`)}`;

export const heldOutputCases: Case[] = [
  ...clause(
    "Commands: if children keep the output open, the call ends after 250 ms of silence or 2 s after the exit, with outputOpen.",
    {
      id: "held.quiet-child",
      title: "a quiet child that holds the output does not hold the call",
      run: (ctx) => assertDoesNotWaitFor(ctx, `${sleeper("child")} &`),
    },
    {
      id: "held.stderr-only",
      title: "a child that holds only stderr does not hold the call",
      run: (ctx) => assertDoesNotWaitFor(ctx, `${sleeper("child")} >/dev/null &`),
    },
    {
      id: "held.other-group",
      title: "a child in another process group does not hold the call",
      run: async (ctx) => assertDoesNotWaitFor(ctx, (await findGroupEscape(ctx))(sleeper("child"))),
    },
    {
      id: "held.chatty-child",
      title: "a child that never stops printing does not hold the call",
      run: (ctx) => assertDoesNotWaitFor(ctx, `${NOISY_CHILD} &`),
    },
    {
      id: "held.short-lived-child",
      title: "what a short-lived child prints after the exit is kept",
      async run({ exec }) {
        const start = performance.now();
        const { stdout, outputOpen } = await must(exec(`(${repeat(10, "echo $i; sleep 0.05")}) & echo main`));
        const elapsed = performance.now() - start;
        const lines = stdout.replace("main\n", "").split("\n").slice(0, -1);
        assert.match(stdout, /^main$/m);
        assert.deepEqual(
          lines,
          Array.from({ length: outputOpen ? lines.length : 10 }, (_, index) => String(index + 1)),
        );
        // On a busy machine the child may really pause. The call may then end, but only after 250 ms of silence.
        const earliest = Math.max(lines.length - 1, 0) * 50 + 240;
        assert.ok(
          !outputOpen || elapsed >= earliest,
          `The call ended after line ${lines.length}, before 250 ms of silence.`,
        );
      },
    },
    {
      id: "held.redirected-child",
      title: "a child that holds neither stream leaves outputOpen false, and lives on",
      async run(ctx) {
        const { outputOpen } = await must(ctx.exec(`${sleeper("child")} >/dev/null 2>&1 & ${awaitFile("child.pid")}`));
        assert.equal(outputOpen, false);
        await assertRunning(ctx, "child");
      },
    },
    {
      id: "held.own-output",
      title: "all that the command itself printed is kept, however long a child holds the pipe",
      async run({ exec }) {
        const { stdout, outputOpen } = await must(exec(`${LONG_SLEEP} & ${filler(2 * MIB)}`));
        assert.deepEqual({ length: stdout.length, outputOpen }, { length: 2 * MIB, outputOpen: true });
      },
    },
    {
      id: "held.busy-client",
      title: "a client whose event loop stalls loses no output",
      async run({ exec }) {
        let stalled = false;
        const onStdout = (): void => {
          if (!stalled) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
          stalled = true;
        };
        const { stdout } = await must(exec(`${LONG_SLEEP} & echo; sleep 0.1; ${filler(50_000)}`, { onStdout }));
        assert.equal(stdout.length, 50_001);
      },
    },
    {
      id: "held.stream",
      title: "a child that holds the output does not hold a stream either",
      async run(ctx) {
        const reader = await new Reader(ctx.stream(`${sleeper("child")} & echo up`)).exits(0);
        assert.equal(String(reader.stdout), "up\n");
        await assertRunning(ctx, "child");
      },
    },
    {
      id: "held.many",
      title: "thirty commands that each leave a child behind use nothing up",
      async run({ prints }) {
        for (let round = 0; round < 5; round++) {
          await Promise.all(
            Array.from({ length: 6 }, (_, index) => prints(`${LONG_SLEEP} & echo ${index}`, `${index}\n`)),
          );
        }
      },
    },
  ),
  ...clause(
    "Commands: children that hold the output live on and may keep writing; no byte of one command appears in another's result.",
    {
      id: "held.child-writes-on",
      title: "after the call, a child writes more than a pipe holds and comes to no harm",
      async run({ exec, prints }) {
        const writes = `echo log && echo log >&2 && head -c ${MIB} /dev/zero && head -c ${MIB} /dev/zero >&2`;
        await must(exec(`(${awaitFile("go")}; (${writes}); echo $? >status.new; mv status.new status) &`));
        await prints(`: >go; ${awaitFile("status")}; cat status`, "0\n");
      },
    },
    {
      id: "held.no-cross-talk",
      title: "what a child prints late appears in no later result",
      async run({ open }) {
        // Use a new env, so that the next command is sure to reuse the shell and pipes of the first.
        const { exec, stream } = await open();
        const late = repeat(6, `${awaitFile("go$i")}; echo LATE; echo LATE >&2; : >said$i`);
        assert.equal((await must(exec(`(${late}) &`))).outputOpen, true);
        const prompt = (round: number): string => `: >go${round}; ${awaitFile(`said${round}`)}; echo own`;
        for (let round = 1; round < 6; round++) await gives(exec(prompt(round)), exited(0, "own\n"));
        const reader = await new Reader(stream(prompt(6))).exits(0);
        assert.equal(`${String(reader.stdout)}${String(reader.stderr)}`, "own\n");
      },
    },
  ),
];
