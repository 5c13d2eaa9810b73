import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { ALL_BYTES, MIB } from "../../kit/data.ts";
import { fails, forEach, gives, must, sameBytes } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { assertGone } from "../../kit/processes.ts";
import { awaitFile, filler, lineOf, printBytes, repeat, sleeper } from "../../kit/shell-text.ts";
import { bytesOf, createLatch, Reader, whilePending } from "../../kit/streams.ts";

/** Prints `bytes` of filler between two known lines, and asserts that the default output limit keeps both lines. */
async function assertDefaultLimit({ exec }: Fixture, bytes: number): Promise<void> {
  const { stdout, dropped, exitCode } = await must(exec(`echo FIRST; ${filler(bytes)}; echo LAST; exit 4`));
  assert.deepEqual(
    { head: stdout.slice(0, 8), tail: stdout.slice(-7), length: stdout.length, dropped, exitCode },
    {
      head: "FIRST\nyy",
      tail: "yyLAST\n",
      length: 8 * MIB,
      dropped: { stdout: { at: 4 * MIB, bytes: bytes + 11 - 8 * MIB } },
      exitCode: 4,
    },
  );
}

export const outputCases: Case[] = [
  ...clause(
    "Commands: output is what the command printed, as bytes in a stream and as UTF-8 with substitution in a result.",
    {
      id: "output.exact",
      title: "output gains and loses nothing at either end",
      async run({ exec }) {
        await forEach(["x", "\n\n x \r\n\n", "\ufeffmark", "a\0b\0"], async (text) => {
          const { stdout, stderr } = await must(exec(`${printBytes(text)}; ${printBytes(text)} >&2`));
          assert.deepEqual({ stdout, stderr }, { stdout: text, stderr: text });
        });
      },
    },
    {
      id: "output.binary",
      title: "every byte comes through both streams, and text substitutes for what is not UTF-8",
      async run({ stream, prints }) {
        const print = printBytes(ALL_BYTES);
        const reader = await new Reader(stream(`${print}; ${print} >&2`)).exits(0);
        sameBytes(reader.stdout, ALL_BYTES);
        sameBytes(reader.stderr, ALL_BYTES);
        await prints(print, ALL_BYTES.toString());
        await prints("printf 'cut \\342\\202'", "cut \ufffd");
      },
    },
    {
      id: "output.both-streams",
      title: "much output on both streams at once arrives whole and apart",
      async run({ exec }) {
        const { stdout, stderr } = await must(exec(`${filler(MIB, "e")} >&2 & ${filler(MIB, "o")}; wait`));
        sameBytes(Buffer.from(stdout), Buffer.alloc(MIB, lineOf("o")));
        sameBytes(Buffer.from(stderr), Buffer.alloc(MIB, lineOf("e")));
      },
    },
  ),
  ...clause("Commands: mergeStderr makes stderr the same pipe as stdout, which keeps their order.", {
    id: "output.merge",
    title: "mergeStderr keeps the order of the two streams",
    async run(ctx) {
      const text = repeat(100, "echo o$i; echo e$i >&2");
      const expected = Array.from({ length: 100 }, (_, index) => `o${index + 1}\ne${index + 1}\n`).join("");
      const { stdout, stderr } = await must(ctx.exec(text, { mergeStderr: true }));
      assert.deepEqual({ stdout, stderr }, { stdout: expected, stderr: "" });
      assert.equal(String(await bytesOf(ctx, ["sh", "-c", text], { mergeStderr: true })), expected);
    },
  }),
  ...clause(
    "Commands: onStdout and onStderr get all output as it comes, in whole characters; if one throws, the command is killed.",
    {
      id: "output.callbacks",
      title: "callbacks get output while the command runs, and never half a character",
      async run({ exec, env, at }) {
        const heard = { stdout: "", stderr: "" };
        const [out, err] = [createLatch(), createLatch()];
        const running = exec(
          `printf 'a\\342'; printf 'b\\360\\237' >&2; ${awaitFile("go")}; printf '\\202\\254'; printf '\\230\\200' >&2`,
          {
            onStdout(text) {
              heard.stdout += text;
              out.open();
            },
            onStderr(text) {
              heard.stderr += text;
              err.open();
            },
          },
        );
        await whilePending(running, Promise.all([out.opened, err.opened]));
        await must(env.writeFile(at("go"), ""));
        const { stdout, stderr } = await must(running);
        assert.deepEqual(heard, { stdout: "a€", stderr: "b\u{1f600}" });
        assert.deepEqual({ stdout, stderr }, heard);
      },
    },
    {
      id: "output.callback-throws",
      title: "a callback that throws kills the command and gives callback_error",
      async run(ctx) {
        const cause = new Error("from the callback");
        const onStdout = (): never => {
          throw cause;
        };
        const error = await fails(
          ctx.exec(`${sleeper("child")} & ${awaitFile("child.pid")}; echo up; wait`, { onStdout }),
          "callback_error",
        );
        assert.equal(error.cause, cause);
        assert.equal(error.mayHaveRun, true);
        await assertGone(ctx, "child");
      },
    },
  ),
  ...clause(
    "Commands: exec keeps the head and tail of each stream, maxOutputBytes for each, 8 MiB by default.",
    {
      id: "output.head-and-tail",
      title: "each stream keeps its head and tail, and dropped says where and how much is missing",
      async run({ exec }) {
        let heard = "";
        const onStdout = (text: string): void => {
          heard += text;
        };
        await gives(exec("printf 0123456789abcdefghij; printf ABCDEFGHIJK >&2", { maxOutputBytes: 10, onStdout }), {
          stdout: "01234fghij",
          stderr: "ABCDEGHIJK",
          dropped: { stdout: { at: 5, bytes: 10 }, stderr: { at: 5, bytes: 1 } },
          exitCode: 0,
          outputOpen: false,
        });
        assert.equal(heard, "0123456789abcdefghij");
        const { stdout, dropped } = await must(exec("printf 0123456789", { maxOutputBytes: 10 }));
        assert.deepEqual({ stdout, dropped }, { stdout: "0123456789", dropped: {} });
      },
    },
    {
      id: "output.gap-index",
      title: "the limit counts bytes, and the gap's place is an index into the string",
      async run({ exec }) {
        const { stdout, dropped } = await must(exec(printBytes("€".repeat(20)), { maxOutputBytes: 12 }));
        assert.deepEqual({ stdout, dropped }, { stdout: "€€€€", dropped: { stdout: { at: 2, bytes: 48 } } });
      },
    },
    {
      id: "output.default-limit",
      title: "by default 8 MiB are kept, and the command runs to its end",
      run: (ctx) => assertDefaultLimit(ctx, 12_000_000),
    },
    {
      id: "output.huge",
      title: "more output than a string can hold keeps its head, its tail and its status",
      slowMs: 240_000,
      run: (ctx) => assertDefaultLimit(ctx, 700_000_000),
    },
  ),
];
