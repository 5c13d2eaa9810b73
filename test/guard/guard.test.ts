import { unwrap, wrapEnv } from "@execenv/core";
import { checkPath, guardEnv } from "@execenv/guard";
import { LANE_NAMES, needs } from "@execenv/lab";
import { test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";

const TREE = `mkdir ws ws2 out home home/.ssh && echo out >out/f && echo ws2 >ws2/f && echo in >ws/f && echo key >home/.ssh/id
ln -s ../out ws/a && ln -s ../out/new ws/b && ln -s c ws/c && ln -s f ws/near && ln -s ws linked && ln -s .ssh/id home/key`;

const outcome = (result) => (result.ok ? result.value : result.error.code);

/** The env as it would be with this `cwd` and home, which saves starting a second sandbox once they exist. */
function movedTo(env, cwd, homeDir) {
  const anchored = (path) =>
    path.startsWith("/") ? path : /^~(\/|$)/.test(path) ? homeDir + path.slice(1) : `${cwd}/${path}`;
  const absolutePath = (path, signal) => env.absolutePath(anchored(path), signal);
  return wrapEnv(env, { cwd, homeDir, absolutePath }, { unlisted: "forward" });
}

test.concurrent.for(LANE_NAMES)(
  "on %s, no link leads out of the roots, and ~ is the target's home",
  async (lane, context) => {
    needs(context, lane);
    const { expect } = context;
    await using env = createLaneEnv(lane);
    const top = unwrap(await env.canonicalPath(unwrap(await env.createTempDir())));
    const sh = async (command) => unwrap(await env.exec(command, { cwd: top }));
    expect(await sh(TREE)).toMatchObject({ exitCode: 0, stderr: "" });
    const policy = { roots: [`${top}/linked`, "~"], deny: ["~/.ssh/**"], commands: "deny" };
    const guarded = guardEnv(movedTo(env, `${top}/linked`, `${top}/home`), policy);

    const calls = {
      "read a/f": guarded.readTextFile("a/f"),
      "read ../ws2/f": guarded.readTextFile("../ws2/f"),
      "write a/x/y": guarded.writeFile("a/x/y", "x"),
      "write b": guarded.writeFile("b", "x"),
      "write c": guarded.writeFile("c", "x"),
      "read near": guarded.readTextFile("near"),
      "write new/er/f": guarded.writeFile("new/er/f", "new\n"),
      "write ~/n": guarded.writeFile("~/n", "home\n"),
      "write ./~n": guarded.writeFile("./~n", "plain\n"),
      "read ~/.ssh/id": guarded.readTextFile("~/.ssh/id"),
      "read ~/key": guarded.readTextFile("~/key"),
    };
    const answers = await Promise.all(Object.entries(calls).map(async ([name, call]) => [name, outcome(await call)]));
    expect(Object.fromEntries(answers)).toStrictEqual({
      "read a/f": "policy_denied",
      "read ../ws2/f": "policy_denied",
      "write a/x/y": "policy_denied",
      "write b": "policy_denied",
      "write c": "symlink_loop",
      "read near": "in\n",
      "write new/er/f": undefined,
      "write ~/n": undefined,
      "write ./~n": undefined,
      "read ~/.ssh/id": "policy_denied",
      "read ~/key": "policy_denied",
    });
    expect(unwrap(await checkPath(guarded, "b"))).toMatchObject({ reason: "outside_roots", hop: `${top}/out` });
    expect(unwrap(await guarded.walk("~")).entries.map(({ name }) => name)).toEqual(["key", "n"]);

    unwrap(await guarded.remove("a", { recursive: true }));
    const left = await sh("ls -A out; cat out/f ws/new/er/f home/n ws/~n; test -L ws/a || echo gone");
    expect(left.stdout).toBe("f\nout\nnew\nhome\nplain\ngone\n");

    // Also with a rule that is relative to the lane's own home. A device has no home.
    const byOwnHome = guardEnv(env, { deny: ["~/.execenv-denied"], commands: "deny" });
    const { error } = await byOwnHome.exists(`${env.homeDir ?? top}/.execenv-denied/f`);
    expect(error).toMatchObject({ code: "policy_denied", reason: env.homeDir === undefined ? "no_home" : "denied" });
  },
);
