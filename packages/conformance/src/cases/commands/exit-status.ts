import assert from "node:assert/strict";
import { type Case, clause } from "../../kit/case.ts";
import { exited, fails, forEach, gives, must } from "../../kit/expect.ts";

export const exitStatusCases: Case[] = [
  ...clause(
    "Commands: a non-zero exit is a result, and death by signal n is 128 + n.",
    {
      id: "exit.result",
      title: "a command gives its stdout, its stderr and its exit code, and nothing else",
      async run({ exec }) {
        await gives(exec("echo out; echo err >&2; exit 3"), exited(3, "out\n", "err\n"));
        await gives(exec("true"), exited(0));
      },
    },
    {
      id: "exit.codes",
      title: "no exit code is taken for a timeout or a failure of the transport",
      async run({ exec }) {
        await forEach([1, 2, 124, 125, 126, 127, 128, 130, 137, 143, 254, 255], async (code) => {
          const { exitCode, stderr } = await must(exec(`exit ${code}`, { timeoutMs: 50_000 }));
          assert.deepEqual({ exitCode, stderr }, { exitCode: code, stderr: "" });
        });
      },
    },
    {
      id: "exit.signal",
      title: "death by a signal is 128 + n, with no word of it in stderr",
      async run({ exec }) {
        await forEach({ INT: 2, KILL: 9, PIPE: 13, TERM: 15 }, async (number, name) => {
          const { exitCode, stderr } = await must(exec(["sh", "-c", `kill -s ${name} $$; sleep 5`]));
          assert.deepEqual({ exitCode, stderr }, { exitCode: 128 + number, stderr: "" });
        });
      },
    },
    {
      id: "exit.never-lost",
      title: "a hundred quick commands each get their own status",
      async run({ exec }) {
        const statuses = { "kill -9 $$": 137, true: 0, execenv_no_such_program: 127, "exit 124": 124, "exit 255": 255 };
        for (let round = 0; round < 20; round++) {
          await Promise.all(
            Object.entries(statuses).map(async ([text, code]) => {
              const { exitCode } = await must(exec(text));
              assert.equal(exitCode, code, `${text} gave ${exitCode} in round ${round}.`);
            }),
          );
        }
      },
    },
  ),
  ...clause("Commands: a missing program is exit 127, for an argv too.", {
    id: "exit.missing-program",
    title: "a missing program is exit 127 with its name in stderr",
    async run({ exec }) {
      const name = "execenv_no_such_program";
      await forEach([name, [name], [`./${name}`, "x"], [`${name}; true`], [`${name}=1`, "true"]], async (command) => {
        const { exitCode, stdout, stderr } = await must(exec(command));
        assert.deepEqual({ exitCode, stdout }, { exitCode: 127, stdout: "" });
        assert.match(stderr, new RegExp(name));
      });
    },
  }),
  ...clause("Commands: an unusable cwd is spawn_error, and the command does not run.", {
    id: "exit.unusable-cwd",
    title: "a cwd that is missing, a file or a dangling link is spawn_error, and nothing runs",
    async run({ exec, sh, at, prints }) {
      await sh(": >file; ln -s missing dangling");
      await forEach(["missing", "file", "dangling", "missing/.."], async (name) => {
        const error = await fails(exec(["touch", at("ran")], { cwd: at(name) }), "spawn_error");
        assert.equal(error.mayHaveRun, false);
      });
      await prints("ls", "dangling\nfile\n");
    },
  }),
];
