import { existsSync, readFileSync } from "node:fs";
import { ok, unwrap, wrapEnv } from "@execenv/core";
import { expect, test } from "vitest";
import { outcome, setUp } from "./fixtures.ts";

test.each(["deny", "readOnly"])("a folder that holds something under %s is neither moved nor removed", async (kind) => {
  const tree = { "ws/app/config/key": "k", "ws/lib/deep/.env": "e", "ws/free/f": "", "ws/l": "-> ." };
  const { env, top } = setUp(tree, { [kind]: ["app/config/key", "**/.env"] });
  for (const folder of ["app", "app/config", "lib", "l/lib"]) {
    expect(await outcome(env.renameFile(folder, "moved"))).toBe("holds_rule");
    expect(await outcome(env.remove(folder, { recursive: true }))).toBe("holds_rule");
  }
  expect(readFileSync(`${top}/ws/app/config/key`, "utf8") + readFileSync(`${top}/ws/lib/deep/.env`, "utf8")).toBe("ke");
  unwrap(await env.renameFile("free", "app/free"));
  unwrap(await env.remove("app/free", { recursive: true }));
});

test("nothing is put under a protected name by moving a folder or a link there", async () => {
  const tree = { "ws/x/hooks/run": "", "ws/l": "-> x", "ws/y/conf": "-> ../x", "ws/plain/f": "" };
  const { env } = setUp(tree, { readOnly: ["**/.git/hooks", "app/conf/hooks"] });
  const attempts = [
    env.renameFile("x", ".git"),
    env.renameFile("l", ".git"),
    env.renameFile("y", "app"),
    env.createSymlink("x", ".git"),
    env.createSymlink("y", "app"),
  ];
  expect(await Promise.all(attempts.map(outcome))).toEqual(attempts.map(() => "holds_rule"));
  expect(await outcome(env.renameFile("plain", ".git"))).toBe("ok");
});

test("a write that is under way counts as part of the folder that it is in", async () => {
  const { env, top } = setUp({ "ws/x/": "" }, { readOnly: ["**/.git/config"] });
  const attempts = [];
  async function* source() {
    attempts.push(await outcome(env.renameFile("x", "y")), await outcome(env.renameFile("y", ".git")));
    yield Buffer.from("planted");
  }
  await env.writeStream("x/config", source());
  expect(attempts).toEqual(["ok", "holds_rule"]);
  expect(existsSync(`${top}/ws/.git`)).toBe(false);
});

test("a link that a rule leads through stays, and so does a root", async () => {
  const tree = { "ws/real/key": "", "ws/d/conf": "-> ../real", "ws/data": "-> ../home", "ws/spare": "" };
  const { env, top } = setUp(tree, { roots: [".", "data"], deny: ["d/conf/key"] });
  const attempts = [
    env.remove("d/conf"),
    env.remove("d", { recursive: true }),
    env.renameFile("d", "e"),
    env.renameFile("spare", "d/conf"),
    env.remove("data"),
    env.remove(`${top}/home`),
  ];
  expect(await Promise.all(attempts.map(outcome))).toEqual(attempts.map(() => "holds_rule"));
});

test("a link to a place that is denied can be made, and opens nothing", async () => {
  const { env } = setUp({ "ws/.env": "" }, { deny: ["**/.env"] });
  unwrap(await env.createSymlink(".env", "a"));
  unwrap(await env.createSymlink("../out", "b"));
  expect([await outcome(env.readTextFile("a")), await outcome(env.listDir("b"))]).toEqual(["denied", "outside_roots"]);
});

test("a folder that cannot be read to its end is not moved", async () => {
  const partly = (env) => {
    const files = { ...env.withoutSymlinks(), walk: async () => ok({ entries: [], complete: false }) };
    return wrapEnv(env, { withoutSymlinks: () => files }, { unlisted: "forward" });
  };
  const { env } = setUp({ "ws/d/f": "" }, { deny: ["**/.env"] }, partly);
  expect(await outcome(env.renameFile("d", "e"))).toBe("unresolved");
});
