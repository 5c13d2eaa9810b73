import assert from "node:assert/strict";
import type { Command } from "@execenv/core";
import { type Case, clause } from "../../kit/case.ts";
import { KIB } from "../../kit/data.ts";
import { forEach, gives, must } from "../../kit/expect.ts";
import { assertRunning, awaitGone, groupOf, pidOf } from "../../kit/processes.ts";
import { awaitFile, lingerAs, quote } from "../../kit/shell-text.ts";
import { bytesOf, Reader } from "../../kit/streams.ts";
import { isLinux } from "../../kit/target.ts";

const SIGNAL_BITS = { INT: 2, QUIT: 3, PIPE: 13, TERM: 15 };

export const processCases: Case[] = [
  ...clause(
    "Commands: descriptors, signal handling, umask and locale are those of a shell started directly on the target.",
    {
      id: "process.descriptors",
      title: "a command inherits descriptors 0, 1 and 2, and no other",
      async run(site) {
        const probe = isLinux(site)
          ? "ls /proc/$$/fd; :"
          : "for fd in 0 1 2 3 4 5 6 7 8 9; do if [ -e /dev/fd/$fd ]; then echo $fd; fi; done";
        const text = `sh -c ${quote(probe)}; :`;
        await forEach(
          { text, argv: ["sh", "-c", probe], "long text": `${text} #${"x".repeat(200 * KIB)}` },
          async (command) => {
            await site.prints(command, "0\n1\n2\n");
            await site.prints(command, "0\n1\n2\n", { stdin: "input" });
            assert.equal(String(await bytesOf(site, command, { stdin: "pipe" })), "0\n1\n2\n");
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
        // To open a named pipe whose writer has gone would block for ever.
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
      async run(site) {
        // A shell cannot trap a signal that was ignored when it started.
        await forEach(Object.keys(SIGNAL_BITS), (name) =>
          site.prints(`trap 'echo got' ${name}; kill -s ${name} $$; :`, "got\n"),
        );
        assert.equal((await must(site.exec("yes | head -n 1"))).stderr, "");
        if (!isLinux(site)) return;
        await forEach<Command>(["cat /proc/self/status; :", ["cat", "/proc/self/status"]], async (command) => {
          const masks = [...(await site.sh(command)).matchAll(/^(Sig(?:Ign|Blk)):\s*\w*(\w{4})$/gm)];
          assert.equal(masks.length, 2);
          for (const [, field, mask] of masks) {
            const set = Object.entries(SIGNAL_BITS).filter(([, bit]) => Number(`0x${mask}`) & (1 << (bit - 1)));
            assert.equal(set.length, 0, `${field} holds ${set.map(([name]) => name).join(" and ")}.`);
          }
        });
      },
    },
  ),
  ...clause("Commands: there is no terminal unless pty is given.", {
    id: "process.no-terminal",
    title: "a command has no terminal, not even as /dev/tty",
    async run(site) {
      const text = "for fd in 0 1 2; do test -t $fd && echo $fd; done; (: </dev/tty) 2>/dev/null && echo tty; echo end";
      await site.prints(text, "end\n");
      assert.equal(String(await bytesOf(site, text, { stdin: "pipe" })), "end\n");
      assert.equal(await site.succeeds("read x </dev/tty"), false);
    },
  }),
  ...clause(
    "Commands: nothing that a command does to its own shell or process group harms the env or another command.",
    {
      id: "process.kill-group",
      title: "kill 0 ends the command's own group and nothing else",
      async run({ open }) {
        const site = await open();
        const bystander = site.stream(lingerAs("bystander"));
        await forEach({ TERM: 143, KILL: 137 }, async (exitCode, signal) => {
          const killer = new Reader(
            site.stream(`${lingerAs(signal)} & ${awaitFile(`${signal}.go`)}; kill -s ${signal} 0; wait`),
          );
          const groups = [
            await groupOf(site, await pidOf(site, signal)),
            await groupOf(site, await pidOf(site, "bystander")),
          ];
          // Without this, the signal could reach whatever runs the suite.
          assert.notEqual(groups[0], groups[1], "Two commands share a process group, so kill 0 was not tried.");
          await site.sh(`: >${signal}.go`);
          await killer.exits(exitCode);
          await awaitGone(site, signal);
          assert.equal((await must(site.exec(`kill -s ${signal} 0; sleep 5`))).exitCode, exitCode);
          await assertRunning(site, "bystander");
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
          await gives(exec(text), { stdout: "", stderr: "", dropped: {}, exitCode: 7, outputOpen: false });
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
            await gives(running, {
              stdout: `out${index}`,
              stderr: `err${index}\n`,
              exitCode: index,
              dropped: {},
              outputOpen: false,
            });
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
