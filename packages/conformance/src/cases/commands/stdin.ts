import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { ALL_BYTES, MIB } from "../../kit/data.ts";
import { forEach, must, sameBytes } from "../../kit/expect.ts";
import { bytesOf } from "../../kit/streams.ts";

export const stdinCases: Case[] = clause(
  "Commands: stdin is /dev/null unless given; what is given comes through a pipe.",
  {
    id: "stdin.null",
    title: "without stdin, input ends at once and is no pipe",
    async run(ctx) {
      const text = "cat; read line; echo $?; test -p /dev/stdin && echo pipe; test -c /dev/stdin && echo device";
      await ctx.prints(text, "1\ndevice\n");
      await ctx.prints(["sh", "-c", text], "1\ndevice\n");
      assert.equal(String(await bytesOf(ctx, text)), "1\ndevice\n");
    },
  },
  {
    id: "stdin.pipe",
    title: "given input is a pipe, even when it is empty",
    async run({ prints }) {
      await forEach(["", "é\n\n"], (stdin) => prints("test -p /dev/stdin && cat", stdin, { stdin }));
    },
  },
  {
    id: "stdin.end",
    title: "the end of input loses neither later output nor the status",
    async run({ exec }) {
      const { stdout, exitCode } = await must(exec("wc -c; sleep 0.5; echo end; exit 3", { stdin: "abcde" }));
      assert.deepEqual({ stdout: stdout.trimStart(), exitCode }, { stdout: "5\nend\n", exitCode: 3 });
    },
  },
  {
    id: "stdin.bytes",
    title: "input arrives byte for byte, from a view into a larger buffer too",
    async run(ctx) {
      const stdin = Buffer.concat([Buffer.from("no"), ALL_BYTES, Buffer.from("no")]).subarray(2, -2);
      await ctx.sh("cat >copy", { stdin });
      sameBytes(await bytesOf(ctx, "cat copy"), ALL_BYTES);
    },
  },
  {
    id: "stdin.unread",
    title: "input that a command leaves unread is dropped, and is never run or given to another",
    async run({ prints, at }) {
      const stdin = `touch ${quote(at("ran"))}\n`.repeat(10_000);
      await forEach(["echo ok", "read line; echo ok", "exec <&-; sleep 0.1; echo ok"], async (text) => {
        await prints(text, "ok\n", { stdin });
        await prints("cat; ls", "own", { stdin: "own" });
      });
    },
  },
  {
    id: "stdin.both-ways",
    title: "a command may write much while it is still being given much",
    async run({ sh }) {
      const stdin = randomBytes(MIB).toString("hex");
      sameBytes(Buffer.from(await sh("cat", { stdin })), Buffer.from(stdin));
    },
  },
  {
    id: "stdin.large",
    title: "64 MiB of input arrive whole",
    async run({ sh }) {
      assert.equal(Number(await sh("wc -c", { stdin: new Uint8Array(64 * MIB) })), 64 * MIB);
    },
  },
);
