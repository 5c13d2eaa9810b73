import assert from "node:assert/strict";
import type { Command } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { awaitOutput, outcomeOf, startJob } from "../../kit/background.ts";
import { type Case, clause } from "../../kit/case.ts";
import { KIB } from "../../kit/data.ts";
import { fails, forEach, must } from "../../kit/expect.ts";
import { awaitFile } from "../../kit/shell-text.ts";
import { isLinux } from "../../kit/target.ts";

export const backgroundStartCases: Case[] = clause(
  "Commands: a background command starts as a foreground one does, but no timeout binds it.",
  {
    id: "background.result",
    title: "text and an argv give their output and status: 127 if missing, and 128 + n after a signal",
    async run(ctx) {
      const results: [Command, string, number][] = [
        ["printf 'a\\r\\n'; exit 3", "a\r\n", 3],
        [["printf", "%s|", "it's", "$HOME", "a\nb", "é"], "it's|$HOME|a\nb|é|", 0],
        [`echo long #${"x".repeat(200 * KIB)}`, "long\n", 0],
        ["kill -s KILL $$", "", 137],
        ["cat; echo read", "read\n", 0],
      ];
      await forEach(results, async ([command, stdout, exitCode]) =>
        assert.deepEqual(await outcomeOf(ctx, await startJob(ctx, command)), { stdout, stderr: "", exitCode }),
      );
      const missing = await outcomeOf(ctx, await startJob(ctx, ["execenv-no-such-program"]));
      assert.equal(missing.exitCode, 127);
      assert.match(missing.stderr, /execenv-no-such-program/);
    },
  },
  {
    id: "background.process",
    title: "it has the folder, variables, descriptors, signal handling and umask that exec would give it",
    async run(ctx) {
      const probes = [
        "pwd; umask; test -t 0 || test -p /dev/stdin || echo no input; echo out >/dev/stdout; echo err >/dev/stderr",
        "env | grep -v -e '^SHLVL=' -e '^_=' -e '^SSH_C' -e '^RANDOM=' | sort",
        ...["INT", "QUIT", "PIPE", "TERM"].map((name) => `trap 'echo got ${name}' ${name}; kill -s ${name} $$`),
        ...(isLinux(ctx) ? [`sh -c ${quote("ls /proc/$$/fd; :")}; :`] : []),
      ].join("\n");
      await ctx.sh("mkdir sub");
      const options = { cwd: ctx.at("sub"), env: { GIVEN: "it's\n$HOME", LC_ALL: "POSIX", HOME: null } };
      const { stdout, stderr, exitCode } = await must(ctx.exec(probes, options));
      assert.deepEqual(await outcomeOf(ctx, await startJob(ctx, probes, options)), { stdout, stderr, exitCode });
      const withoutTools = await startJob(ctx, "echo fine", { env: { PATH: "/no/such/folder" } });
      assert.equal((await outcomeOf(ctx, withoutTools)).stdout, "fine\n");
    },
  },
  {
    id: "background.refused",
    title: "an unusable cwd is spawn_error, bad arguments are invalid, and an unknown id is not_found",
    async run(ctx) {
      const { env, at } = ctx;
      const id = await startJob(ctx, "true");
      const command = `: >${quote(at("ran"))}`;
      assert.equal(
        (await fails(env.startBackground(command, { cwd: at("missing") }), "spawn_error")).mayHaveRun,
        false,
      );
      await fails(env.startBackground(command, { timeoutMs: 1 } as never), "invalid");
      await fails(env.startBackground(command, { abortSignal: AbortSignal.abort() }), "aborted");
      await fails(env.pollBackground(id, { waitMs: -1 }), "invalid");
      await fails(env.pollBackground(id, { cursor: "made up" }), "invalid");
      await fails(env.pollBackground("../other"), "not_found");
      await fails(env.killBackground("../other"), "not_found");
      assert.equal(env.killBackgroundNow("../other"), "already_gone");
      await ctx.prints("ls -A", "");
      assert.ok((await must(env.listBackground())).every((entry) => entry.command !== command));
    },
  },
  {
    id: "background.no-timeout",
    title: "neither execTimeoutMs nor the signal of its start ends it",
    async run({ create, ...shared }) {
      const env = await create({ execTimeoutMs: 1 });
      const ctx = { ...shared, env };
      await must(env.createDir(ctx.dir));
      const start = new AbortController();
      const text = `sleep 0.2; echo up; ${awaitFile("go")}; echo still; exit 5`;
      const id = await startJob(ctx, text, { abortSignal: start.signal });
      start.abort();
      await awaitOutput(ctx, id, "up\n");
      await must(env.writeFile(ctx.at("go"), ""));
      assert.deepEqual(await outcomeOf(ctx, id), { stdout: "still\n", stderr: "", exitCode: 5 });
    },
  },
  {
    id: "background.own-group",
    title: "its kill 0 costs neither its output nor its status",
    async run(ctx) {
      const group = isLinux(ctx) ? 'set -- $(cat /proc/$$/stat); [ "$5" = $$ ]' : "[ $(ps -o pgid= -p $$) = $$ ]";
      // The command first checks that it leads its own process group, or `kill 0` could kill the suite itself.
      const id = await startJob(ctx, `${group} || exit 9; echo before; ${awaitFile("go")}; kill -s KILL 0`);
      await awaitOutput(ctx, id, "before\n");
      await ctx.sh(": >go");
      assert.deepEqual(await outcomeOf(ctx, id), { stdout: "", stderr: "", exitCode: 137 });
    },
  },
);
