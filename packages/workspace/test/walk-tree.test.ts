import { err, FileError, ok, unwrap } from "@execenv/core";
import { onAbort } from "@execenv/core/adapter";
import { expect, test } from "vitest";
import { glob, grep, walkTree } from "../src/index.ts";
import { envWith, overriding, pathsOf } from "./fixtures.ts";

const TREE = { "a/b/deep.ts": "12345", "a/one.ts": "123", "empty/": "", "a/loop": "-> ..", "top.md": "1" };

/** A call that ends only when it is aborted. */
const hanging = (_path, { abortSignal }) =>
  new Promise((resolve) => onAbort(abortSignal, () => resolve(err(new FileError("aborted", "No.")))));

test("a walk gives every entry in order, and follows no link but its root", async () => {
  const env = envWith({ ...TREE, linked: "-> a" });
  const all = ["a", "a/b", "a/b/deep.ts", "a/loop", "a/one.ts", "empty", "linked", "top.md"];
  expect(pathsOf(await walkTree(env, "."))).toEqual(all);
  expect(unwrap(await walkTree(env, "linked", { maxDepth: 1 }))).toMatchObject({
    complete: true,
    entries: [
      { relativePath: "b", path: `${env.cwd}/linked/b`, kind: "directory" },
      { relativePath: "loop", kind: "symlink" },
      { relativePath: "one.ts", kind: "file", size: 3 },
    ],
  });
});

test("an exclude without a slash matches at any depth, and takes a folder's content along", async () => {
  const env = envWith({ ...TREE, b: "a file" });
  expect(pathsOf(await walkTree(env, ".", { exclude: ["b/", "*.md", "/loop", "a/o*"] }))).toEqual([
    "a",
    "a/loop",
    "b",
    "empty",
  ]);
});

test("a limit that leaves something out says so, and one that is just enough does not", async () => {
  const env = envWith(TREE);
  const walked = async (options) => {
    const { complete, ranOut, entries } = unwrap(await walkTree(env, ".", options));
    return [complete, ranOut, entries.length];
  };
  expect(await walked({ maxEntries: 7, maxBytes: 9 })).toEqual([true, undefined, 7]);
  expect(await walked({ maxEntries: 6 })).toEqual([false, "entries", 6]);
  expect(await walked({ maxBytes: 8 })).toEqual([false, "bytes", 6]);
  expect(await walked({ maxEntries: 0 })).toEqual([false, "entries", 0]);
});

const OPERATIONS = {
  walkTree: (env, options) => walkTree(env, ".", options),
  glob: (env, options) => glob(env, "**", options),
  grep: (env, options) => grep(env, "1", options),
};

test.for(Object.keys(OPERATIONS))(
  "%s: time that runs out gives a partial answer, and an abort an error",
  async (name) => {
    const env = overriding(envWith(TREE), { walk: hanging });
    expect(unwrap(await OPERATIONS[name](env, { timeoutMs: 50 }))).toMatchObject({ complete: false, ranOut: "time" });
    expect(await OPERATIONS[name](env, { abortSignal: AbortSignal.timeout(50) })).toMatchObject({
      error: { code: "aborted" },
    });
  },
);

test.for(Object.keys(OPERATIONS))("%s: a lost connection is an error, and no unreadable folder", async (name) => {
  const inner = envWith(TREE);
  const walk = async (path, options) => {
    if (path.endsWith("/a")) return err(new FileError("transport_lost", "Lost."));
    return options.maxDepth === 1 ? inner.walk(path, options) : ok({ entries: [], complete: false });
  };
  expect(await OPERATIONS[name](overriding(inner, { walk }))).toMatchObject({ error: { code: "transport_lost" } });
});

test("a walk whose time runs out keeps the top level, and the folders that it has finished", async () => {
  const inner = envWith({ "quick/f": "", "slow/f": "" });
  const isQuick = (path, { maxDepth }) => path.endsWith("/quick") || (maxDepth === 1 && !path.endsWith("/slow"));
  // Answered beforehand, so that no real call races the clock.
  const top = await inner.walk(`${inner.cwd}/`, { maxDepth: 1 });
  const quick = await inner.walk(`${inner.cwd}/quick`);
  const walk = async (path, options) =>
    isQuick(path, options) ? (path.endsWith("/quick") ? quick : top) : hanging(path, options);
  expect(pathsOf(await walkTree(overriding(inner, { walk }), ".", { timeoutMs: 500 }))).toEqual([
    "quick",
    "quick/f",
    "slow",
  ]);
});

test("the number of calls does not grow with the number of folders", async () => {
  const callsFor = async (count) => {
    const folders = Array.from({ length: count }, (_, at) => [`src/f${at}/a/b/c/file`, ""]);
    const inner = envWith({ ...Object.fromEntries(folders), ".gitignore": "dist\n", "dist/x": "" });
    let calls = 0;
    const env = overriding(inner, { walk: (...args) => (calls++, inner.walk(...args)) });
    expect(pathsOf(await walkTree(env, ".", { gitignore: true }))).toHaveLength(2 + 5 * count);
    return calls;
  };
  expect(await callsFor(200)).toBe(await callsFor(20));
});

test("bad input is refused with its cause", async () => {
  const env = envWith(TREE);
  const cases = [
    [walkTree(env, "missing"), "not_found", /missing/],
    [walkTree(env, "top.md"), "not_directory", /top\.md/],
    [walkTree(".", env), "invalid", /must be an ExecutionEnv/],
    [walkTree(env, ".", { maxEntries: -1 }), "invalid", /maxEntries/],
    [walkTree(env, ".", { timeout: 5 }), "invalid", /timeoutMs/],
    [walkTree(env, ".", AbortSignal.abort()), "invalid", /\{ abortSignal \}/],
  ];
  for (const [call, code, message] of cases)
    expect(await call).toMatchObject({ error: { code, message: expect.stringMatching(message) } });
});

test("what cannot be read is sorted by its bytes, as the entries are", async () => {
  const names = ["\uff21", "\u{1f600}"];
  const env = envWith(Object.fromEntries(names.map((name) => [`${name}/.gitignore`, "#".repeat(300_000)])));
  const { unreadable } = unwrap(await walkTree(env, ".", { gitignore: true }));
  expect(unreadable).toEqual(names.map((name) => ({ relativePath: `${name}/.gitignore`, code: "too_large" })));
});
