import { existsSync, readdirSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { expect, test, vi } from "vitest";
import { checkPath, guardEnv } from "../src/index.ts";
import { CHANGES, outcome, outcomesOf, overriding, READS, setUp } from "./fixtures.ts";

/** "clé", with its last letter as two escaped bytes. */
const ESCAPED = "cl\udcc3\udca9";

test.each([
  ["clé", ESCAPED],
  ["**/clé", ESCAPED],
  [ESCAPED, "clé"],
  [`**/${ESCAPED}`, "clé"],
])("the rule %j covers %j, which has the same bytes", async (rule, name) => {
  const { env } = setUp({ "ws/clé/f": "secret", "ws/spare": "" }, { deny: [rule] });
  for (const files of [env, env.withoutSymlinks()])
    for (const path of [name, `${name}/f`])
      expect(await outcomesOf({ ...READS, ...CHANGES }, files, path)).toEqual(["denied"]);
  expect(unwrap(await checkPath(env, name)).allowed).toBe(false);
});

test("a root works in either spelling", async () => {
  const { env } = setUp({ "ws/clé/f": "in" }, { roots: [ESCAPED] });
  for (const name of ["clé", ESCAPED]) expect(unwrap(await env.readTextFile(`${name}/f`))).toBe("in");
});

test("the staging file of a write under way cannot be swapped for a protected folder", async () => {
  const { env, top } = setUp({ "ws/spare": "" }, { readOnly: ["**/.git/hooks"] });
  let finish;
  async function* slowly() {
    yield Buffer.alloc(2 ** 20);
    await new Promise((resolve) => (finish = resolve));
  }
  const writing = env.writeStream(".git", slowly());
  await vi.waitUntil(() => finish, { timeout: 30_000 });
  const stage = readdirSync(`${top}/ws`).find((name) => name !== "spare");
  expect(await outcomesOf(CHANGES, env, stage)).toEqual(["holds_rule"]);
  finish();
  expect(await outcome(writing)).toBe("ok");
});

test("a folder that a rule leads through cannot be closed, which would hide its link from the next guard", async () => {
  const { env } = setUp({ "ws/box/secrets": "-> ../real", "ws/real/": "", "ws/other/": "" }, { deny: ["box/secrets"] });
  expect(await outcome(env.setMode("box", 0o600))).toBe("holds_rule");
  expect(await outcome(env.setMode("box", 0o700))).toBe("ok");
  expect(await outcome(env.setMode("other", 0o600))).toBe("ok");
});

test("a temporary file that a rule covers is refused, and not left", async () => {
  const made = [];
  const { env } = setUp({}, { deny: ["**/*.pem"] }, (inner) => {
    const createTempFile = async (options) => (made.push(await inner.createTempFile(options)), made.at(-1));
    return overriding({ createTempFile })(inner);
  });
  expect(await outcome(env.createTempFile({ suffix: ".pem" }))).toBe("denied");
  expect(made.map((result) => existsSync(result.value))).toEqual([false]);
});

test("a walk does not enter a folder whose name is denied everywhere", async () => {
  const seen = [];
  const { env } = setUp({ "ws/f": "", "ws/keys/id": "" }, { deny: ["**/keys/**"] }, (inner) => {
    const files = inner.withoutSymlinks();
    const walk = async (...args) => (seen.push(await files.walk(...args)), seen.at(-1));
    return overriding({ withoutSymlinks: () => ({ ...files, walk }) })(inner);
  });
  expect(unwrap(await env.walk(".")).entries).toMatchObject([{ name: "f" }]);
  expect(seen).toMatchObject([{ value: { entries: [{ name: "f" }, { name: "keys" }] } }]);
});

test.each(["~root/.ssh", "$HOME/.ssh"])("the rule %j, which only a shell would expand, is refused", (rule) => {
  const { inner } = setUp();
  for (const list of ["roots", "deny", "readOnly"])
    expect(() => guardEnv(inner, { [list]: [rule], commands: "deny" })).toThrow(/not expanded/);
});
