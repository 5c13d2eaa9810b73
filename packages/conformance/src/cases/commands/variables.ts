import assert from "node:assert/strict";
import { RemoteExecutionError, type Variables } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { KIB, TRICKY_TEXTS } from "../../kit/data.ts";
import { exited, fails, forEach, gives, must } from "../../kit/expect.ts";
import type { Fixture } from "../../kit/fixture.ts";
import { LONG_SLEEP } from "../../kit/shell-text.ts";
import { createToolText, locate } from "../../kit/target.ts";

/** Variables that a shell treats specially, and names that an adapter's own script is likely to use. */
const SPECIAL: Variables = {
  UID: "4321",
  EUID: "4321",
  PPID: "4321",
  RANDOM: "four",
  OPTIND: "9",
  IFS: "e:/",
  PS1: "prompt",
  LC_ALL: "POSIX",
  LANG: "POSIX",
  TMPDIR: "/execenv-missing",
  CDPATH: "/execenv-missing",
  PATH: "/execenv-missing",
  cwd: "1",
  command: "2",
  status: "3",
  path: "4",
  name: "5",
  i: "6",
};

async function assertExported(ctx: Fixture, expected: Variables, env: Variables): Promise<void> {
  const program = await locate(ctx, "env");
  const lines = (await ctx.sh([program], { env })).split("\n");
  const valueOf = (name: string): string | null =>
    lines.find((line) => line.startsWith(`${name}=`))?.slice(name.length + 1) ?? null;
  // Compare only these names: a failure is printed, and the target's other variables may be secrets.
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((name) => [name, valueOf(name)])), expected);
}

export const variableCases: Case[] = [
  ...clause(
    "Commands: variables are the target's, then what init exported, then the env's, then the call's; null unsets.",
    {
      id: "variables.layers",
      title: "each layer of variables wins over those before it, and null unsets",
      async run({ open }) {
        const ctx = await open({
          init: "export A=init B=init C=init D=init E=init F=init; G=unexported",
          env: { B: "env", C: "env", D: null, E: "env", F: null },
        });
        const env = { C: "call", E: null, F: "call" };
        await assertExported(ctx, { A: "init", B: "env", C: "call", D: null, E: null, F: "call", G: null }, env);
        await ctx.prints(
          'echo "$A $B $C ${D-unset} ${E-unset} $F ${G-unset}"',
          "init env call unset unset call unset\n",
          { env },
        );
        await assertExported(ctx, { C: "env", E: "env", F: null }, {});
      },
    },
    {
      id: "variables.target",
      title: "a call's variables add to the target's, can unset them, and last for that call only",
      async run(ctx) {
        const state = 'echo "$PATH ${HOME-unset} ${LC_ALL-unset} ${EXTRA-unset}"';
        const before = await ctx.sh(state);
        await ctx.prints(state, before.replace(/unset\n$/, "1\n"), { env: { EXTRA: "1" } });
        await assertExported(ctx, { HOME: null, LC_ALL: null, PATH: null }, { HOME: null, LC_ALL: null, PATH: null });
        await ctx.prints(state, before);
      },
    },
    {
      id: "variables.values",
      title: "a value arrives as it is, from a call, from the env and from init",
      async run({ prints, open }) {
        const values = ["", "~", ...TRICKY_TEXTS];
        const env = Object.fromEntries(values.map((value, index) => [`V${index}`, value]));
        const text = `printf '[%s]' ${values.map((_, index) => `"\${V${index}-unset}"`).join(" ")}`;
        const init = values.map((value, index) => `export V${index}=${quote(value)}`).join("\n");
        const expected = `[${values.join("][")}]`;
        await prints(text, expected, { env });
        await forEach({ env: { env }, init: { init } }, async (options) =>
          (await open(options)).prints(text, expected),
        );
      },
    },
    {
      id: "variables.special-names",
      title: "a variable may be called UID, IFS, LC_ALL or PATH, and the env works as before",
      async run(ctx) {
        await assertExported(ctx, SPECIAL, SPECIAL);
        const { stdout, stderr } = await must(
          ctx.exec('echo "$LC_ALL $PATH $cwd$command$status$path$name$i"', { env: SPECIAL }),
        );
        assert.deepEqual({ stdout, stderr }, { stdout: "POSIX /execenv-missing 123456\n", stderr: "" });
      },
    },
    {
      id: "variables.path",
      title: "an argv's program is looked up in the PATH that the command gets",
      async run(ctx) {
        await ctx.sh(await createToolText(ctx));
        await ctx.prints(["execenv-tool", "found"], "found\n", { env: { PATH: ctx.at("bin") } });
        assert.equal((await must(ctx.exec(["execenv-tool"]))).exitCode, 127);
      },
    },
    {
      id: "variables.env-path",
      title: "an env whose own PATH finds nothing still has its file calls, its shell and its kills",
      async run(context) {
        const { create, sh } = context;
        const program = await locate(context, "env");
        const PATH = (await sh('echo "$PATH"')).trimEnd();
        const env = await create({ env: { PATH: "/execenv-missing", IFS: "/" } });
        const file = await must(env.createTempFile());
        await must(env.writeFile(file, "text"));
        await gives(env.readTextFile(file), "text");
        assert.equal((await must(env.exec('echo "$PATH"'))).stdout, "/execenv-missing\n");
        await fails(env.exec([program, `PATH=${PATH}`, ...LONG_SLEEP.split(" ")], { timeoutMs: 200 }), "timeout");
      },
    },
  ),
  ...clause(
    "Commands: a name that a shell cannot export, or a variable over 128 KiB, is invalid.",
    {
      id: "variables.bad-name",
      title: "a name that a shell cannot export is invalid, and the error hides the value",
      async run({ exec, prints }) {
        await forEach(["", "1A", "A-B", "A B", "A=B", "é", "A;touch ran"], async (name) => {
          const error = await fails(exec("touch ran", { env: { [name]: "hunter2" } }), "invalid");
          assert.doesNotMatch(JSON.stringify(error), /hunter2/);
        });
        await prints("ls", "");
      },
    },
    {
      id: "variables.size",
      title: "a variable just under 128 KiB arrives, and one over it is invalid",
      async run({ exec, prints }) {
        await prints("echo ${#BIG}", `${127 * KIB}\n`, { env: { BIG: "'".repeat(127 * KIB) } });
        await fails(exec("true", { env: { BIG: "é".repeat(64 * KIB + 1) } }), "invalid");
      },
    },
  ),
  ...clause(
    "Commands: init is shell text that runs once at connect; if it fails, so does connect.",
    {
      id: "init.extends-path",
      title: "a tool that init puts on PATH is found, and the target's own tools still are",
      async run(context) {
        const ctx = await context.open({
          init: `${await createToolText(context)}; export PATH=${quote(context.at("bin"))}:$PATH`,
        });
        await ctx.prints("execenv-tool text; ls", "text\nbin\n");
        await ctx.prints(["execenv-tool", "argv"], "argv\n");
        assert.equal((await must(context.exec("execenv-tool"))).exitCode, 127);
      },
    },
    {
      id: "init.once",
      title: "init runs once, and what it prints or reads touches no command",
      async run({ open, dir }) {
        const ctx = await open({
          init: `mkdir -p ${quote(dir)}; echo ran >>${quote(dir)}/count; printf hello; echo warn >&2; cat`,
        });
        await Promise.all(Array.from({ length: 4 }, () => gives(ctx.exec("printf x"), exited(0, "x"))));
        await ctx.prints("cat count", "ran\n");
      },
    },
    {
      id: "init.fails",
      title: "an init that fails makes connect fail, and no call goes on without it",
      async run({ create }) {
        await forEach(["false", "exit 3"], async (init) => {
          const env = await create({ init });
          assert.ok((await fails(env.connect(), "connect_failed")) instanceof RemoteExecutionError);
          await fails(env.exec("true"), "connect_failed");
          await fails(env.exists("/"), "connect_failed");
        });
      },
    },
  ),
];
