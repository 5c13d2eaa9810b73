import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { type Case, clause } from "../../kit/case.ts";
import { KIB, MIB } from "../../kit/data.ts";
import { awaitedLater, fails, gives, must, sameBytes } from "../../kit/expect.ts";
import { prepareFlood } from "../../kit/flood.ts";
import { assertGone, assertRunning } from "../../kit/processes.ts";
import { awaitFile, filler, LONG_SLEEP, lineOf, sleeper } from "../../kit/shell-text.ts";
import { Reader } from "../../kit/streams.ts";

export const streamingCases: Case[] = clause(
  "Commands: execStream starts at once, has one reader, drops nothing, slows the command to that reader, and ends with exactly one exit or error.",
  {
    id: "stream.events",
    title: "a stream gives each stream's bytes and then one exit, which wait repeats",
    async run({ stream }) {
      const command = stream("echo out; echo err >&2; exit 3");
      const reader = await new Reader(command).exits(3);
      assert.deepEqual([String(reader.stdout), String(reader.stderr)], ["out\n", "err\n"]);
      await gives(command.wait(), { exitCode: 3 });
    },
  },
  {
    id: "stream.starts-at-once",
    title: "a command starts before anyone reads, and its output waits for the reader",
    async run({ stream, sh }) {
      const command = stream("echo early; : >started");
      await sh(awaitFile("started"));
      assert.equal(String((await new Reader(command).exits(0)).stdout), "early\n");
    },
  },
  {
    id: "stream.one-reader",
    title: "a second reader takes nothing from the first",
    async run({ stream, sh }) {
      const command = stream(`echo one; ${awaitFile("go")}; echo two`);
      const first = new Reader(command);
      await first.until("one\n");
      const second = awaitedLater(new Reader(command).end());
      await sh(": >go");
      assert.equal(String((await first.exits(0)).stdout), "one\ntwo\n");
      assert.equal((await second).type, "error");
    },
  },
  {
    id: "stream.back-pressure",
    title: "a reader that pauses stops the command, not the env, and then gets every byte",
    async run(ctx) {
      const flood = await prepareFlood(ctx);
      const reader = new Reader(ctx.stream(flood.command));
      await reader.until(1);
      await flood.assertBlocks();
      await flood.assertComplete((await reader.exits(0)).stdout);
    },
  },
  {
    id: "stream.slow-reader",
    title: "a reader that comes back long after the exit loses nothing, and is not idle",
    async run({ stream }) {
      // The small sizes fit in pipes and buffers, so the command exits before it is read. The large ones block it.
      const sizes = [60 * KIB, 150 * KIB, 400 * KIB, 1100 * KIB, 6 * MIB];
      await Promise.all(
        sizes.map(async (size) => {
          const reader = new Reader(
            stream(`${LONG_SLEEP} & ${filler(size)}`, size > 4 * MIB ? { idleTimeoutMs: 2500 } : {}),
          );
          await reader.until(1);
          await delay(3000);
          sameBytes((await reader.exits(0)).stdout, Buffer.alloc(size, lineOf("y")));
        }),
      );
    },
  },
  {
    id: "stream.wait",
    title: "wait discards output that no one reads",
    run: ({ stream }) =>
      gives(stream(`head -c ${8 * MIB} /dev/zero; head -c ${MIB} /dev/zero >&2; exit 6`).wait(), { exitCode: 6 }),
  },
  {
    id: "stream.wait-beside-reader",
    title: "wait takes nothing from a reader",
    async run({ stream, sh }) {
      const command = stream(`echo; ${awaitFile("go")}; ${filler(MIB)}`);
      const reader = new Reader(command);
      await reader.until(1);
      const waiting = awaitedLater(command.wait());
      await sh(": >go");
      assert.equal((await reader.exits(0)).stdout.length, MIB + 1);
      await gives(waiting, { exitCode: 0 });
    },
  },
  {
    id: "stream.errors",
    title: "bad arguments, an unusable cwd, a timeout and an abort each end a stream with one error",
    async run(ctx) {
      await new Reader(ctx.stream("true", { timeoutMs: -1 })).fails("invalid");
      await new Reader(ctx.stream("true", { cwd: ctx.at("missing") })).fails("spawn_error");
      await new Reader(ctx.stream(LONG_SLEEP, { timeoutMs: 100 })).fails("timeout");
      const controller = new AbortController();
      const command = ctx.stream(sleeper("child"), { abortSignal: controller.signal });
      await assertRunning(ctx, "child");
      controller.abort();
      await new Reader(command).fails("aborted");
      await fails(command.wait(), "aborted");
      await assertGone(ctx, "child");
    },
  },
  {
    id: "stream.many",
    title: "a dozen streams run side by side, and other calls go on",
    async run({ stream, prints }) {
      const commands = Array.from({ length: 12 }, () => stream("echo up; cat", { stdin: "pipe" }));
      const streams = commands.map((command) => ({ command, reader: new Reader(command) }));
      for (const { reader } of streams) await reader.until("up\n");
      await prints("echo free", "free\n");
      for (const [index, { command, reader }] of streams.entries()) {
        await must(command.write(String(index)));
        await must(command.closeStdin());
        assert.equal(String((await reader.exits(0)).stdout), `up\n${index}`);
      }
    },
  },
);
