import assert from "node:assert/strict";
import type { Command } from "@execenv/core";
import { encodeName } from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { INVALID_UTF8, KIB, MIB, TRICKY_TEXTS } from "../../kit/data.ts";
import { fails, forEach, must, sameBytes } from "../../kit/expect.ts";
import { printBytes } from "../../kit/shell-text.ts";
import { bytesOf } from "../../kit/streams.ts";
import { locate, requireRawNames } from "../../kit/target.ts";

const PRINT_ARGUMENTS = ["sh", "-c", 'for each do printf "[%s]" "$each"; done', "sh"];

export const textCases: Case[] = [
  ...clause(
    "Commands: a string runs in a fresh bash if the target has one, else sh, exactly as written, at any length up to 4 MiB.",
    {
      id: "command.shell",
      title: "text runs in bash if the target has one, and otherwise in sh",
      async run({ open }) {
        const { env, sh, succeeds } = await open({ shell: undefined });
        const hasBash = await succeeds(["bash", "-c", ":"]);
        assert.match(env.target?.shell ?? "", hasBash ? /(^|\/)bash$/ : /(^|\/)sh$/);
        if (hasBash) assert.match(await sh("words=(a b); echo ${words[1]} $BASH_VERSION"), /^b \d/);
      },
    },
    {
      id: "command.fresh-shell",
      title: "nothing that a command sets in its shell reaches the next",
      async run({ sh, prints }) {
        const state = 'echo "$# ${kept-unset}"; pwd; umask; ulimit -n; command -v helper; false; echo *nothing; trap';
        const before = await sh(state);
        assert.match(before, /^0 unset\n/);
        await sh("export kept=1; helper() { :; }; set -euf -- a; umask 351; ulimit -n 64; trap : INT; cd /");
        await prints(state, before);
      },
    },
    {
      id: "command.plain-shell",
      title: "the shell starts with no option that changes what text means",
      async run({ prints }) {
        await prints(
          ': >a; false; echo "[$never_set]" *; echo x >a; false | true; echo $? one,two',
          "[] a\n0 one,two\n",
        );
        await prints('words="a b:c"; set -- $words; echo $#; case $- in *[aeimux]*) echo "$-"; esac', "2\n");
      },
    },
    {
      id: "command.as-written",
      title: "quotes, backslashes, line breaks and here-documents arrive untouched",
      async run({ prints }) {
        await prints("v=1\nprintf '%s\\n' ${v:-0} 'a\\\\b' 'x!y'", "1\na\\\\b\nx!y\n");
        await prints("cat <<'EOF'\n $a `b` \\\n\r\n\nEOF", " $a `b` \\\n\r\n\n");
        await prints("\n\n  echo one \\\n two # a comment ends the text", "one two\n");
        await prints("# only a comment", "");
        await prints(`printf '[%s]' ${TRICKY_TEXTS.map(quote).join(" ")}`, `[${TRICKY_TEXTS.join("][")}]`);
      },
    },
    {
      id: "command.bad-syntax",
      title: "text that does not parse fails by itself and swallows no later command",
      async run({ exec, prints }) {
        await forEach(["echo 'open", "if true; then", "echo $(", "}", ")", "-x", "--version"], async (text) => {
          const { exitCode, stdout, stderr } = await must(exec(text));
          assert.ok(exitCode !== 0 && stderr !== "" && stdout === "", `Got exit ${exitCode} and the output ${stdout}`);
          await prints("echo next", "next\n");
        });
      },
    },
    {
      id: "command.long-text",
      title: "text of up to 4 MiB runs whole, and keeps its stdin",
      async run({ prints, exec }) {
        await prints(`: ${"a".repeat(200_000)}; echo ok`, "ok\n");
        await forEach([9 * KIB, 128 * KIB, 4 * MIB], async (size) => {
          const end = "'; cat; echo ${#v} $#";
          const length = size - end.length - "v='".length;
          await prints(`v='${"a".repeat(length)}${end}`, `in ${length} 0\n`, { stdin: "in " });
        });
        await fails(exec("#".repeat(4 * MIB + 1)), "invalid");
      },
    },
  ),
  ...clause(
    "Commands: an argv is expanded by nothing, and an argument may have 128 KiB.",
    {
      id: "command.argv",
      title: "each argument arrives as it is, an empty one too",
      async run({ prints, exec }) {
        const words = ["", "~", ...TRICKY_TEXTS, ""];
        await prints([...PRINT_ARGUMENTS, ...words], `[${words.join("][")}]`);
        assert.equal(
          (await must(exec(["exit", "3"]))).exitCode,
          127,
          "An argv names a program, not a shell's builtin.",
        );
      },
    },
    {
      id: "command.large-argument",
      title: "an argument just under 128 KiB arrives, and one over it is invalid",
      async run({ prints, exec }) {
        const large = "'".repeat(127 * KIB);
        await prints(["sh", "-c", "echo ${#1} ${#2}", "sh", large, large], `${large.length} ${large.length}\n`);
        await fails(exec(["true", "a".repeat(128 * KIB + 1)]), "invalid");
      },
    },
  ),
  ...clause(
    "Paths: a byte that is not UTF-8 appears as U+DC80 to U+DCFF and round-trips.",
    {
      id: "command.raw-bytes",
      title: "bytes that are not UTF-8 reach a command in an argv, in text and in a variable",
      async run(ctx) {
        const expected = encodeName(`[${INVALID_UTF8}]`);
        const env = { RAW: INVALID_UTF8 };
        sameBytes(await bytesOf(ctx, [...PRINT_ARGUMENTS, INVALID_UTF8]), expected);
        sameBytes(await bytesOf(ctx, `printf '[%s]' '${INVALID_UTF8}'`), expected);
        sameBytes(await bytesOf(ctx, `printf '[%s]' "$RAW"`, { env }), expected);
        sameBytes(await bytesOf(ctx, ["sh", "-c", `printf '[%s]' "$RAW"`], { env }), expected);
      },
    },
    {
      id: "command.raw-cwd",
      title: "a command starts in a folder whose name is not UTF-8",
      async run(ctx) {
        await requireRawNames(ctx);
        await ctx.sh(`name=$(${printBytes(INVALID_UTF8)}); mkdir "$name" && echo inside >"$name/mark"`);
        await forEach<Command>(["cat mark", ["cat", "mark"]], (command) =>
          ctx.prints(command, "inside\n", { cwd: ctx.at(INVALID_UTF8) }),
        );
      },
    },
  ),
  ...clause(
    "Commands: each starts in the env's cwd or the call's, and no command changes the env's.",
    {
      id: "command.default-cwd",
      title: "a command starts in the env's cwd, wherever the last one went",
      async run({ env, sh, dir }) {
        const { cwd } = env;
        const real = await sh(`cd -P ${quote(cwd)} && pwd -P`);
        await must(env.exec(`cd ${quote(dir)}`));
        assert.equal((await must(env.exec("pwd -P"))).stdout, real);
        assert.equal(env.cwd, cwd);
      },
    },
    {
      id: "command.cwd",
      title: "a call's cwd may have any name, and the kernel resolves its links and ..",
      async run({ sh, prints, at }) {
        const odd = "it's $a *\n";
        await sh(["mkdir", "-p", odd, "real/inner"]);
        await sh("ln -s real/inner link");
        await prints("pwd -P", `${at(odd)}\n`, { cwd: at(odd) });
        await prints('pwd -P; cd "$PWD" && pwd -P', `${at("real")}\n`.repeat(2), { cwd: at("link/..") });
        await prints(["ls"], "inner\n", { cwd: at("link/..") });
      },
    },
  ),
  ...clause(
    "Options: shell names the program that runs text; if the target lacks it, text is shell_unavailable.",
    {
      id: "command.shell-option",
      title: "the shell option picks the program that runs text",
      async run(context) {
        // Spell the path with "/./", so that it differs from the default even where the default is sh.
        const shell = (await locate(context, "sh")).replace(/\/sh$/, "/./sh");
        const { env, sh, prints } = await context.open({ shell });
        assert.equal(env.target?.shell, shell);
        const identity = 'echo "$BASH_VERSION $KSH_VERSION"';
        await prints(identity, await sh([shell, "-c", identity]));
      },
    },
    {
      id: "command.shell-unavailable",
      title: "with a shell that the target lacks, text is shell_unavailable and an argv still runs",
      async run({ create }) {
        const env = await create({ shell: "execenv-no-such-shell" });
        await fails(env.exec("true"), "shell_unavailable");
        assert.equal((await must(env.exec(["echo", "argv"]))).stdout, "argv\n");
      },
    },
  ),
];
