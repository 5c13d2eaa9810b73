import assert from "node:assert/strict";
import type { Command } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { KIB } from "../../kit/data.ts";
import { exited, forEach, gives, must } from "../../kit/expect.ts";
import { assertRunning, awaitGone, groupOf, pidOf } from "../../kit/processes.ts";
import { awaitFile, sleeper } from "../../kit/shell-text.ts";
import { bytesOf, Reader } from "../../kit/streams.ts";
import { isLinux } from "../../kit/target.ts";

const SIGNAL_NUMBERS = { INT: 2, QUIT: 3, PIPE: 13, TERM: 15 };

export const processCases: Case[] = [
  ...clause(
    "Commands: descriptors, signal handling, umask and locale are those of a shell started directly on the target.",
    {
      id: "process.descriptors",
      title: "a command inherits descriptors 0, 1 and 2, and no other",
      async run(ctx) {
        const probe = isLinux(ctx)
          ? "ls /proc/$$/fd; :"
          : "for fd in 0 1 2 3 4 5 6 7 8 9; do if [ -e /dev/fd/$fd ]; then echo $fd; fi; done";
        const text = `sh -c ${quote(probe)}; :`;
        await forEach(
          { text, argv: ["sh", "-c", probe], "long text": `${text} #${"x".repeat(200 * KIB)}` },
          async (command) => {
            await ctx.prints(command, "0\n1\n2\n");
            await ctx.prints(command, "0\n1\n2\n", { stdin: "input" });
            assert.equal(String(await bytesOf(ctx, command, { stdin: "pipe" })), "0\n1\n2\n");
          },
        );
      },
    },
    {
      id: "process.dev-stdout",
      title: "a command can open /dev/stdout and /dev/stderr",
      async run({ exec, stream }) {
        const text = "echo a; echo b >/dev/stdout; echo c >&2; echo d >/dev/stderr; echo e | tee /dev/stderr";
        const expected = { stdout: "a\nb\ne\n", stderr: "c\nd\ne\n" };
        const { stdout, stderr } = await must(exec(text));
        assert.deepEqual({ stdout, stderr }, expected);
        const reader = await new Reader(stream(text)).exits(0);
        assert.deepEqual({ stdout: String(reader.stdout), stderr: String(reader.stderr) }, expected);
      },
    },
    {
      id: "process.dev-stdin",
      title: "a command can open /dev/stdin, even after its input has ended",
      async run({ prints, stream }) {
        await prints("cat /dev/stdin", "");
        await prints("cat /dev/stdin", "given", { stdin: "given" });
        // If stdin were a named pipe, reopening it after its writer has closed would block forever.
        await prints("cat; cat /dev/stdin", "given", { stdin: "given" });
        const command = stream("cat /dev/stdin", { stdin: "pipe" });
        await must(command.write("piped"));
        await must(command.closeStdin());
        assert.equal(String((await new Reader(command).exits(0)).stdout), "piped");
      },
    },
    {
      id: "process.signals",
      title: "a command starts with INT, QUIT, PIPE and TERM neither ignored nor blocked",
      async run(ctx) {
        // A shell cannot trap a signal that was ignored when it started.
        await forEach(Object.keys(SIGNAL_NUMBERS), (name) =>
          ctx.prints(`trap 'echo got' ${name}; kill -s ${name} $$; :`, "got\n"),
        );
        assert.equal((await must(ctx.exec("yes | head -n 1"))).stderr, "");
        if (!isLinux(ctx)) return;
        await forEach<Command>(["cat /proc/self/status; :", ["cat", "/proc/self/status"]], async (command) => {
          const masks = [...(await ctx.sh(command)).matchAll(/^(Sig(?:Ign|Blk)):\s*\w*(\w{4})$/gm)];
          assert.equal(masks.length, 2);
          for (const [, field, mask] of masks) {
            const set = Object.entries(SIGNAL_NUMBERS).filter(([, bit]) => Number(`0x${mask}`) & (1 << (bit - 1)));
            assert.equal(set.length, 0, `${field} holds ${set.map(([name]) => name).join(" and ")}.`);
          }
        });
      },
    },
  ),
  ...clause("Commands: there is no terminal unless pty is given.", {
    id: "process.no-terminal",
    title: "a command has no terminal, not even as /dev/tty",
    async run(ctx) {
      const text = "for fd in 0 1 2; do test -t $fd && echo $fd; done; (: </dev/tty) 2>/dev/null && echo tty; echo end";
      await ctx.prints(text, "end\n");
      assert.equal(String(await bytesOf(ctx, text, { stdin: "pipe" })), "end\n");
      assert.equal(await ctx.succeeds("read x </dev/tty"), false);
    },
  }),
  ...clause(
    "Commands: nothing that a command does to its own shell or process group harms the env or another command.",
    {
      id: "process.kill-group",
      title: "kill 0 ends the command's own group and nothing else",
      async run({ open }) {
        const ctx = await open();
        const bystander = ctx.stream(sleeper("bystander"));
        await forEach({ TERM: 143, KILL: 137 }, async (exitCode, signal) => {
          const killer = new Reader(
            ctx.stream(`${sleeper(signal)} & ${awaitFile(`${signal}.go`)}; kill -s ${signal} 0; wait`),
          );
          const groups = [
            await groupOf(ctx, await pidOf(ctx, signal)),
            await groupOf(ctx, await pidOf(ctx, "bystander")),
          ];
          // Check that commands have separate process groups first, or `kill 0` could kill the suite itself.
          assert.notEqual(groups[0], groups[1], "Two commands share a process group, so kill 0 was not tried.");
          await ctx.sh(`: >${signal}.go`);
          await killer.exits(exitCode);
          await awaitGone(ctx, signal);
          assert.equal((await must(ctx.exec(`kill -s ${signal} 0; sleep 5`))).exitCode, exitCode);
          await assertRunning(ctx, "bystander");
        });
        await must(bystander.kill());
        await gives(bystander.wait(), { exitCode: 143 });
      },
    },
    {
      id: "process.own-descriptors",
      title: "a command may close or replace its descriptors and itself, and still gets its status",
      async run({ exec, prints }) {
        const texts = [
          "exec >&- 2>&- <&-; sleep 0.4; exit 7",
          "exec >log 2>&1; echo x; exit 7",
          "exec sh -c 'exit 7'",
          "trap 'exit 7' EXIT",
        ];
        await forEach(texts, async (text) => {
          await gives(exec(text), exited(7));
          await prints("echo next", "next\n");
        });
      },
    },
  ),
  ...clause(
    "Commands: calls may overlap freely, and those beyond the transport's limit queue.",
    {
      id: "process.overlap",
      title: "thirty commands and thirty writes at once each get their own answer",
      async run({ env, exec, at }) {
        await Promise.all(
          Array.from({ length: 30 }, async (_, index) => {
            const running = exec(`cat; echo err${index} >&2; exit ${index}`, { stdin: `out${index}` });
            await must(env.writeFile(at(`shared/${index}`), `file${index}`));
            await gives(env.readTextFile(at(`shared/${index}`)), `file${index}`);
            await gives(running, exited(index, `out${index}`, `err${index}\n`));
          }),
        );
      },
    },
    {
      id: "process.not-blocking",
      title: "a running command holds up neither a file call nor another command",
      async run({ env, exec, sh, at }) {
        const waiting = exec(`: >first; ${awaitFile("second")}; ${awaitFile("third")}; echo done`);
        await sh(`${awaitFile("first")}; : >second`);
        await must(env.writeFile(at("third"), ""));
        assert.equal((await must(waiting)).stdout, "done\n");
      },
    },
  ),
];
