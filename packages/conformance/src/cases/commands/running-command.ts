import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { type Case, clause } from "../../kit/case.ts";
import { KIB, MIB } from "../../kit/data.ts";
import { awaitedLater, fails, forEach, gives, must, sameBytes } from "../../kit/expect.ts";
import { assertGone, assertRunning, awaitGone } from "../../kit/processes.ts";
import { awaitFile, LONG_SLEEP, lineOf, sleeper } from "../../kit/shell-text.ts";
import { chunksOf, drain, Reader } from "../../kit/streams.ts";

const WITH_CHILD = `${sleeper("child")} & ${awaitFile("child.pid")}; echo up; wait`;

export const runningCommandCases: Case[] = [
  ...clause(
    "Commands: write sends input in order, and closeStdin ends it; without a pipe, after closeStdin or after the end, write is invalid.",
    {
      id: "stream.echo",
      title: "each write comes back before the next is sent, whichever byte ends it",
      async run({ stream }) {
        // The 256 byte values are split among four parallel commands, so that a distant target meets the deadline.
        const echo = async (first: number): Promise<void> => {
          const command = stream("cat", { stdin: "pipe" });
          const reader = new Reader(command);
          const chunks = Array.from({ length: 64 }, (_, index) => Uint8Array.of(46, first + index));
          for (const [index, chunk] of chunks.entries()) {
            await Promise.all([must(command.write(chunk)), reader.until(2 * (index + 1))]);
          }
          await must(command.closeStdin());
          sameBytes((await reader.exits(0)).stdout, Buffer.concat(chunks));
        };
        await Promise.all([0, 64, 128, 192].map(echo));
      },
    },
    {
      id: "stream.write-order",
      title: "writes that are not awaited keep their order, and closeStdin comes after them",
      async run({ stream }) {
        const command = stream("cat; exit 3", { stdin: "pipe" });
        const parts = ["é", randomBytes(MIB), "", "text", randomBytes(100), randomBytes(200 * KIB)];
        const calls = [...parts.map((part) => command.write(part)), command.closeStdin(), command.closeStdin()];
        const [reader] = await Promise.all([new Reader(command).exits(3), ...calls.map((call) => must(call))]);
        sameBytes(reader.stdout, await drain(chunksOf(...parts)));
      },
    },
    {
      id: "stream.write-invalid",
      title: "a write with no open input is invalid",
      async run({ stream }) {
        await fails(stream(LONG_SLEEP, { timeoutMs: 5000 }).write("x"), "invalid");
        const closed = stream(LONG_SLEEP, { stdin: "pipe" });
        await must(closed.closeStdin());
        await fails(closed.write("x"), "invalid");
        await must(closed.kill());
        const ended = stream("true", { stdin: "pipe" });
        await gives(ended.wait(), { exitCode: 0 });
        await fails(ended.write("x"), "invalid");
      },
    },
    {
      id: "stream.write-unread",
      title: "input for a command that has closed its stdin is discarded",
      async run({ stream, sh }) {
        const command = stream(`exec <&-; echo closed; ${awaitFile("go")}`, { stdin: "pipe" });
        const reader = new Reader(command);
        await reader.until("closed\n");
        for (let round = 0; round < 4; round++) await must(command.write(new Uint8Array(MIB)));
        await sh(": >go");
        await reader.exits(0);
      },
    },
  ),
  ...clause(
    "Commands: leaving the loop early, or disposing of a running command, kills it.",
    {
      id: "stream.leave-loop",
      title: "leaving the loop early kills the command and its child",
      async run(ctx) {
        for await (const event of ctx.stream(WITH_CHILD)) {
          assert.equal(event.type, "stdout");
          break;
        }
        await awaitGone(ctx, "child");
      },
    },
    {
      id: "stream.dispose",
      title: "disposing of a command that no one has read kills it, however much it printed",
      async run(ctx) {
        const command = ctx.stream(`${sleeper("child")} & yes`);
        await assertRunning(ctx, "child");
        await command[Symbol.asyncDispose]();
        await awaitGone(ctx, "child");
      },
    },
  ),
  ...clause(
    "Commands: kill ends a command as a timeout would, but with an exit; with a signal, it sends only that.",
    {
      id: "stream.kill",
      title: "kill ends the command and its child with exit 143, and then does nothing",
      async run(ctx) {
        const command = ctx.stream(WITH_CHILD);
        const reader = new Reader(command);
        await reader.until("up\n");
        await must(command.kill());
        await assertGone(ctx, "child");
        await reader.exits(143);
        await must(command.kill());
      },
    },
    {
      id: "stream.kill-stubborn",
      title: "kill ends a command that ignores TERM and reads no input, with exit 137",
      async run({ stream }) {
        const command = stream(`trap "" TERM; echo up; ${LONG_SLEEP}`, { stdin: "pipe" });
        const reader = new Reader(command);
        await reader.until("up\n");
        const blocked = awaitedLater(command.write(new Uint8Array(8 * MIB)));
        await must(command.kill());
        await reader.exits(137);
        await blocked;
      },
    },
    {
      id: "stream.kill-unread",
      title: "after kill, wait answers although the reader has stopped, and the reader then gets the rest",
      async run({ stream, sh }) {
        const command = stream(`exec yes ${lineOf("y")}`);
        const reader = new Reader(command);
        await reader.until(1);
        await sh("sleep 0.5");
        await must(command.kill());
        await gives(command.wait(), { exitCode: 143 });
        await reader.exits(143);
      },
    },
    {
      id: "stream.kill-signal",
      title: "kill with a signal sends that one alone, by either form of its name",
      async run({ stream, sh }) {
        const traps = "trap 'echo int' INT; trap 'echo usr1' USR1; trap 'echo term' TERM";
        // The loop starts no child process, so only the shell itself receives the signals.
        const command = stream(
          `${traps}; echo up; until [ -e go ]; do [ -d "$PWD" ] || exit; read -r line; done; exit 9`,
          { stdin: "pipe" },
        );
        const reader = new Reader(command);
        await reader.until("up\n");
        await forEach({ SIGINT: "int\n", USR1: "usr1\n" }, async (answer, signal) => {
          await must(command.kill({ signal }));
          await must(command.write("\n"));
          await reader.until(answer);
        });
        await sh("sleep 1.2; : >go");
        await must(command.closeStdin());
        assert.match(String((await reader.exits(9)).stdout), /^up\n(int\n)+(usr1\n)+$/);
      },
    },
  ),
];
