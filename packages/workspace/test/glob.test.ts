import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { glob } from "../src/index.ts";
import { envWith, overriding, pathsOf } from "./fixtures.ts";

const FILES = [".env", "a.ts", "b.js", "[x].ts", "new\nline.ts", "src/c.ts", "src/lib/d.tsx", "src/é.ts", "😀.md"];
const TREE = { ...Object.fromEntries(FILES.map((name) => [name, ""])), linked: "-> src" };

test.for([
  ["*.ts", ["[x].ts", "a.ts", "new\nline.ts"]],
  ["**/?.ts", ["a.ts", "src/c.ts", "src/é.ts"]],
  ["src/**", ["src/c.ts", "src/lib", "src/lib/d.tsx", "src/é.ts"]],
  ["./src/*/*.{ts,tsx}", ["src/lib/d.tsx"]],
  ["{a,src/{c,lib/d}}.ts*", ["a.ts", "src/c.ts", "src/lib/d.tsx"]],
  ["**/", ["src", "src/lib"]],
  ["*env", [".env"]],
  ["?.md", ["😀.md"]],
  ["[!a].[[:lower:]]s", ["b.js"]],
  ["\\[x].ts", ["[x].ts"]],
  ["linked", ["linked"]],
  ["linked/*", []],
  ["A.ts", []],
])("%j finds %j", async ([pattern, expected]) => {
  expect(pathsOf(await glob(envWith(TREE), pattern))).toEqual(expected);
});

test("root, kind and maxMatches narrow the answer, and only the last makes it partial", async () => {
  const env = envWith(TREE);
  expect(pathsOf(await glob(env, "*", { root: "linked", kind: "directory" }))).toEqual(["lib"]);
  expect(unwrap(await glob(env, "src/*.ts", { maxMatches: 2 })).complete).toBe(true);
  expect(unwrap(await glob(env, "src/*.ts", { maxMatches: 1 }))).toMatchObject({
    complete: false,
    ranOut: "matches",
    entries: [{ path: `${env.cwd}/src/c.ts` }],
  });
});

test("a folder in which nothing can match is not fetched", async () => {
  const inner = envWith({ "src/a.ts": "", "other/far/b.ts": "" });
  const fetched = [];
  async function walk(...args) {
    const result = await inner.walk(...args);
    fetched.push(...result.value.entries.map(({ name }) => name));
    return result;
  }
  expect(pathsOf(await glob(overriding(inner, { walk }), "src/**/*.ts"))).toEqual(["src/a.ts"]);
  expect(fetched).toEqual(["other", "src", "a.ts"]);
});

test("a glob that would take a backtracking matcher for ever is answered", async () => {
  expect(pathsOf(await glob(envWith({ ["a".repeat(250)]: "" }), `${"*a".repeat(60)}*b*`))).toEqual([]);
});

test.for([
  ["/etc/*", /option root/],
  ["~/*", /option root/],
  ["../*", /below the root/],
  ["!*.ts", /exclude/],
  ["[a", /malformed/],
  ["{a,b}".repeat(20), /alternatives/],
  ["", /pattern/],
])("%j is refused, with the way out", async ([pattern, message]) => {
  expect((await glob(envWith({}), pattern)).error).toMatchObject({
    code: "invalid",
    message: expect.stringMatching(message),
  });
});
