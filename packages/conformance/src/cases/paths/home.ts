import assert from "node:assert/strict";
import type { CommonOptions } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import { type Case, clause } from "../../kit/case.ts";
import { fails, forEach, gives, must } from "../../kit/expect.ts";
import { fileCalls } from "../../kit/file-calls.ts";
import type { Fixture } from "../../kit/fixture.ts";

/** Options that set HOME to `home` in the case's folder, and create the file `home/mark` and a link `way` to `home`. */
function withHome({ at }: Fixture): CommonOptions {
  const home = quote(at("home"));
  const init = `mkdir -p ${home} && cd ${home} && printf mine >mark && { [ -h ../way ] || ln -s home ../way; }`;
  return { init: `(${init})`, env: { HOME: at("home") } };
}

export const homeCases: Case[] = [
  ...clause(
    "Paths: ~ and ~/… mean homeDir, which is the $HOME that commands get; the client's own home is never a fallback.",
    {
      id: "home.measured",
      title: "homeDir is the $HOME that commands get",
      async run({ open }) {
        const { env, sh } = await open({ homeDir: undefined });
        const home = (await sh('echo "$HOME"')).slice(0, -1);
        assert.equal(env.homeDir, home.startsWith("/") ? home : undefined);
      },
    },
    {
      id: "home.tilde",
      title: "~ means the target's home in file calls and as a cwd",
      async run(context) {
        const { env, prints, at } = await context.open({ ...withHome(context), homeDir: context.at("home") });
        await gives(env.absolutePath("~"), at("home"));
        await gives(env.absolutePath("~/a/../b"), at("home/a/../b"));
        // Read first to confirm where ~ points, so that a broken env cannot make the case write into the real home.
        assert.equal((await must(env.fileInfo("~/mark"))).path, at("home/mark"));
        await gives(env.readTextFile("~/mark"), "mine");
        await must(env.writeFile("~/execenv-conformance", "x"));
        await must(env.renameFile("~/execenv-conformance", "~/execenv-conformance-renamed"));
        await prints("pwd -P; cat execenv-conformance-renamed", `${at("home")}\nx`, { cwd: "~" });
      },
    },
    {
      id: "home.from-variables",
      title: "a HOME that init or the env sets is measured at connect, and is never wrong before",
      async run({ create, at }) {
        await forEach(
          { init: { init: `export HOME=${quote(at("home"))}` }, env: { env: { HOME: at("home") } } },
          async (options) => {
            const env = await create({ ...options, homeDir: undefined });
            const before = env.homeDir;
            const anchored = await must(env.absolutePath("~/f"));
            const home = (await must(env.exec('printf %s "$HOME"'))).stdout;
            assert.deepEqual([before ?? home, env.homeDir, anchored], [home, home, `${home}/f`]);
          },
        );
      },
    },
    {
      id: "home.plain-tilde",
      title: "any other ~ is a plain character",
      async run({ env, prints, at }) {
        await forEach(["./~n", "./~/n", "~n", "~root/n", "a/~/n"], (path) =>
          gives(env.absolutePath(path), `${env.cwd.replace(/\/$/, "")}/${path}`),
        );
        await must(env.writeFile(at("./~n"), "one"));
        await must(env.writeFile(at("~/execenv-conformance"), "two"));
        await prints("cat ./~n ./~/execenv-conformance", "onetwo");
      },
    },
    {
      id: "home.none",
      title: "with no HOME, or a relative one, there is no home and ~ is invalid",
      async run({ create }) {
        await forEach([null, "", "relative"], async (HOME) => {
          const env = await create({ env: { HOME }, homeDir: undefined });
          await must(env.connect());
          assert.equal(env.homeDir, undefined);
          await fails(env.absolutePath("~/f"), "invalid");
          await fails(env.exists("~"), "invalid");
          await fails(env.exec("true", { cwd: "~" }), "invalid");
        });
      },
    },
  ),
  ...clause(
    "Paths: a declared homeDir stands from construction; if the target reports another folder, every call is home_mismatch.",
    {
      id: "home.declared",
      title: "a declared home stands before connect, and when the target reports none",
      async run({ create, at }) {
        const env = await create({ homeDir: at("declared"), env: { HOME: null } });
        assert.equal(env.homeDir, at("declared"));
        await must(env.connect());
        await gives(env.absolutePath("~/f"), at("declared/f"));
      },
    },
    {
      id: "home.same-folder",
      title: "another spelling of the same folder is no mismatch, and the declared one stays",
      async run(context) {
        const { env, at } = await context.open({ ...withHome(context), homeDir: context.at("way") });
        assert.equal(env.homeDir, at("way"));
        await gives(env.readTextFile("~/mark"), "mine");
      },
    },
    {
      id: "home.mismatch",
      title: "another folder refuses the first call and every later one, naming both",
      async run(context) {
        const { at } = context;
        const env = await context.create({ ...withHome(context), homeDir: at("declared") });
        const { message, retryable } = await fails(env.exec(["touch", at("ran")]), "home_mismatch");
        assert.ok(message.includes(at("home")) && message.includes(at("declared")), `Both homes belong in: ${message}`);
        assert.equal(retryable, false);
        await forEach(fileCalls(env, at("ran")), (call) => fails(call(), "home_mismatch"));
        await fails(env.connect(), "home_mismatch");
        await context.sh("test ! -e ran");
      },
    },
  ),
  ...clause(
    'Paths: cdPath is the CDPATH that commands really get, [] for none, and "unknown" until the env has read it.',
    {
      id: "home.cd-path",
      title: "cdPath is the CDPATH that commands get, and is never wrong before connect",
      async run({ create }) {
        const variants: Record<string, [CommonOptions, string[]]> = {
          "the env's": [{ env: { CDPATH: "/a:/b c" } }, ["/a", "/b c"]],
          "init's": [{ init: "export CDPATH=/from/init" }, ["/from/init"]],
          none: [{ init: "export CDPATH=/from/init", env: { CDPATH: null } }, []],
        };
        await forEach(variants, async ([options, expected]) => {
          const env = await create(options);
          const before = env.cdPath;
          if (before !== "unknown") assert.deepEqual(before, expected);
          assert.equal((await must(env.exec('echo "$CDPATH"'))).stdout, `${expected.join(":")}\n`);
          assert.deepEqual(env.cdPath, expected);
        });
      },
    },
  ),
];
