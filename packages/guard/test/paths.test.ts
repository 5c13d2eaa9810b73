import { readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { PassThrough } from "node:stream";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { checkPath, guardEnv } from "../src/index.ts";
import { CHANGES, outcome, outcomesOf, READS, setUp } from "./fixtures.ts";

const ALL = { ...READS, ...CHANGES };

test("every call is refused outside the roots, in the same words whether or not anything is there", async () => {
  const { env, top } = setUp({ "ws/a": "-> ../out", "ws/spare": "", "ws2/f": "", "ws/f": "" });
  for (const path of ["a/f", "a/none", "a/f/x", "../out/f", `${top}/ws2/f`, "../out/../ws/f", "../none/../ws/f"]) {
    expect([path, await outcomesOf(ALL, env, path)]).toEqual([path, ["outside_roots"]]);
  }
  const { error } = await env.readTextFile("a/f");
  expect(error).toMatchObject({ name: "FileError", path: `${top}/ws/a/f` });
  expect(JSON.stringify(error)).not.toContain(`${top}/out`);
  expect(readdirSync(`${top}/out`)).toEqual(["f"]);
  expect(await outcome(env.listDir(".."))).toBe("outside_roots");
  expect(await outcome(env.readTextFile("../ws/f"))).toBe("ok");
});

test("a hop outside or by a denied name denies a path that lands inside", async () => {
  const tree = {
    "ws/f": "",
    "out/back": "-> ../ws",
    "ws/trip": "-> ../out/back",
    "ws/.env": "-> f",
    "ws/l": "-> .env",
  };
  const { env, top } = setUp(
    { ...tree, "ws/d/key": "", "ws/vault": "-> d", "ws/v": "-> vault" },
    { deny: ["**/.env", "**/vault/key"] },
  );
  const verdicts = await Promise.all(
    ["trip/f", "l", "v/key", "d/key"].map(async (path) => unwrap(await checkPath(env, path))),
  );
  expect(verdicts).toMatchObject([
    { allowed: false, reason: "outside_roots", hop: `${top}/out`, rule: undefined },
    { allowed: false, reason: "denied", hop: `${top}/ws/.env`, rule: "**/.env" },
    { allowed: false, reason: "denied", hop: `${top}/ws/vault/key`, rule: "**/vault/key" },
    { allowed: true, landing: `${top}/ws/d/key`, rule: "." },
  ]);
  expect(await outcome(env.canonicalChain("trip"))).toBe("outside_roots");
  expect(unwrap(await env.readLink("trip"))).toBe("../out/back");
});

test("links inside a root work, and answers keep the caller's spelling", async () => {
  const { env, top } = setUp({ "ws/d/f": "in", "ws/l": "-> $TOP/ws/d", "ws/dangling": "-> l/new/f" });
  unwrap(await env.writeFile("dangling", "new"));
  expect(readFileSync(`${top}/ws/d/new/f`, "utf8")).toBe("new");
  expect(unwrap(await env.listDir("l")).map(({ path }) => path)).toEqual([`${top}/ws/l/f`, `${top}/ws/l/new`]);
  expect(unwrap(await env.fileInfo("l/"))).toMatchObject({ name: "l", path: `${top}/ws/l/`, kind: "directory" });
  const { error } = await env.renameFile("l/none", "l/other");
  expect(error.message).toBe(`Cannot rename "${top}/ws/l/none" to "l/other": not found.`);

  const stop = new AbortController();
  const stream = unwrap(await env.readStream("l/f", { abortSignal: stop.signal }));
  stop.abort();
  await expect(stream.getReader().read()).rejects.toMatchObject({ code: "aborted", path: `${top}/ws/l/f` });
});

test("a root behind a link works by both names, and does not move with the link", async () => {
  const { env, top } = setUp({ "ws/f": "in", current: "-> ws" }, { roots: ["../current"] });
  expect([await outcome(env.readTextFile(`${top}/current/f`)), await outcome(env.readTextFile("f"))]).toEqual([
    "ok",
    "ok",
  ]);
  rmSync(`${top}/current`);
  symlinkSync("out", `${top}/current`);
  expect(await outcome(env.readTextFile(`${top}/current/f`))).toBe("outside_roots");
  renameSync(`${top}/ws`, `${top}/old`);
  symlinkSync("out", `${top}/ws`);
  for (const path of ["f", "new/er/f"]) expect(unwrap(await checkPath(env, path)).allowed).toBe(false);
});

test("a rule that is behind a link covers the real files too", async () => {
  const tree = { "ws/keys/id": "", "home/.ssh": "-> ../ws/keys", "ws/spare": "" };
  const { env } = setUp(tree, { roots: [".", "~"], deny: ["~/.ssh/**"] });
  for (const path of ["~/.ssh", "~/.ssh/id", "keys", "keys/id"])
    expect(await outcomesOf(ALL, env, path)).toEqual(["denied"]);
});

test("what is read-only can be read, and is changed by no call and no link", async () => {
  const tree = { "ws/vendor/f": "v", "ws/l": "-> vendor", "ws/spare": "", "ws/vendor/away": "-> ../spare" };
  const { env } = setUp(tree, { readOnly: ["vendor", "../out"] });
  for (const path of ["vendor", "vendor/f", "l/f", "l/new", "l/away"]) {
    expect(await outcomesOf(CHANGES, env, path)).toEqual(["read_only"]);
  }
  expect(unwrap(await env.readTextFile("l/f"))).toBe("v");
  expect(await outcome(env.readTextFile("../out/f"))).toBe("outside_roots");
  expect(unwrap(await checkPath(env, "l/f", { access: "write" }))).toMatchObject({
    reason: "read_only",
    rule: "vendor",
  });
  expect(await outcome(env.writeFile("vendor/../f", "x"))).toBe("ok");

  const frozen = guardEnv(env, { readOnly: true, commands: "deny" });
  expect([...(await outcomesOf(CHANGES, frozen, "f")), await outcome(frozen.createTempDir())]).toEqual([
    "read_only",
    "read_only",
  ]);
});

test.each([
  ["**/.env", [".env", "a/b/.env", ".env/x", ".ENV"], [".envrc", "a.env"]],
  ["**/*.pem", ["a.pem", "d/.pem", "line\nbreak.pem", "\udcff.pem"], ["a.pem2"]],
  ["a/*/k?y", ["a/b/key", "a/b/k😀y/x"], ["a/key", "a/b/c/key", "a/b/ky"]],
  ["a/**/b/**", ["a/b", "a/x/y/b/z"], ["a", "x/a/b"]],
  ["caf\u00e9", ["cafe\u0301", "CAF\u00c9", "c\u200daf\u00e9"], ["cafe", "sub/caf\u00e9"]],
  ["\\[id]/\\*", ["[id]/*"], ["[id]/x", "i/*"]],
  ["*a*a*a*a*a*a*a*a*b", ["aaaaaaaab"], ["a".repeat(250)]],
])("the rule %j covers what it should and no more", async (rule, covered, free) => {
  const { env } = setUp({}, { deny: [rule] });
  const isAllowed = async (path) => unwrap(await checkPath(env, path)).allowed;
  expect(await Promise.all([...covered, ...free].map(isAllowed))).toEqual([
    ...covered.map(() => false),
    ...free.map(() => true),
  ]);
});

test("listings and walks leave out what is denied, which uses up none of maxEntries", async () => {
  const hidden = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`ws/a/secret/${index}`, ""]));
  const { env, top } = setUp(
    { ...hidden, "ws/a/.env": "", "ws/a/f": "", "ws/l": "-> a" },
    { deny: ["**/.env", "a/secret"] },
  );
  const paths = ({ entries, complete }) => [entries.map(({ path }) => path.slice(top.length)), complete];
  expect(unwrap(await env.listDir("l")).map(({ name }) => name)).toEqual(["f"]);
  expect(paths(unwrap(await env.walk("l/")))).toEqual([["/ws/l/f"], true]);
  expect(paths(unwrap(await env.walk(`${top}/ws`, { maxEntries: 3 })))).toEqual([["/ws/a", "/ws/a/f", "/ws/l"], true]);
  expect(unwrap(await env.walk(".", { maxEntries: 2 }))).toMatchObject({ entries: { length: 2 }, complete: false });
});

test("its own temporary paths are usable, and no others", async () => {
  const { env, inner, top } = setUp({}, { deny: ["**/.env"] });
  const [folder, file, foreign] = [
    await env.createTempDir(),
    await env.createTempFile(),
    await inner.createTempFile(),
  ].map(unwrap);
  unwrap(await env.writeFile(file, "x"));
  unwrap(await env.renameFile(file, `${folder}/f`));
  unwrap(await env.createSymlink(`${top}/out`, `${folder}/l`));
  const reads = [`${folder}/f`, `${folder}/l/f`, `${folder}/.env`, foreign].map((path) =>
    outcome(env.readTextFile(path)),
  );
  expect(await Promise.all(reads)).toEqual(["ok", "outside_roots", "denied", "outside_roots"]);
  expect(await outcome(env.remove(folder, { recursive: true }))).toBe("ok");
});

test("withoutSymlinks is guarded too, and follows no link", async () => {
  const { env } = setUp({ "ws/d/f": "", "ws/l": "-> d", "ws/.env": "", "ws/spare": "" }, { deny: ["**/.env"] });
  const files = env.withoutSymlinks();
  expect(await outcomesOf(ALL, files, "../out/f")).toEqual(["outside_roots"]);
  expect(await outcomesOf(ALL, files, ".env")).toEqual(["denied"]);
  for (const path of ["l/f", "./l/f"]) expect(await outcomesOf(ALL, files, path)).toEqual(["path_changed"]);
  expect(await outcome(files.readTextFile("d/f"))).toBe("ok");
});

test("a guard over a guard keeps both policies", async () => {
  const { env, top } = setUp(
    { "ws/a": "", "ws/b": "", "ws/d/c": "", "ws/l": "-> d", link: "-> ws" },
    { roots: ["../link"], deny: ["a"] },
  );
  const outer = guardEnv(env, { roots: ["../link"], deny: ["b", "~/.ssh"], commands: "allow" });
  const reads = ["a", "b", `${top}/link/l/c`].map((path) => outcome(outer.readTextFile(path)));
  expect(await Promise.all(reads)).toEqual(["denied", "denied", "ok"]);
  expect(unwrap(await checkPath(outer, "a"))).toMatchObject({ allowed: false, rule: "a" });
  expect(await outcome(outer.exec("true"))).toBe("policy_denied");
});

test("a refused write releases its source", async () => {
  const source = new PassThrough();
  expect(await outcome(setUp().env.writeStream("../out/f", source))).toBe("outside_roots");
  expect(source.destroyed).toBe(true);
});

test.each([
  [{ deny: ["/**/secret"] }, "denied"],
  [{ deny: ["/*"] }, "denied"],
  [{ readOnly: ["/**/secret"] }, "read_only"],
  [{ readOnly: ["/"] }, "read_only"],
])("a rule that starts at / covers what it matches: %j", async (policy, reason) => {
  const { env } = setUp({ "ws/secret": "" }, { roots: undefined, ...policy });
  expect(await outcome(env.writeFile("secret", "new"))).toBe(reason);
});
