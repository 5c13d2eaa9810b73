import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { unwrap } from "@execenv/core";
import fc from "fast-check";
import { expect, test } from "vitest";
import { glob, walkTree } from "../src/index.ts";
import { envWith, lacks, pathsOf, plant, SEED } from "./fixtures.ts";

const FOLDERS = ["", "a/", "b/", "a/a/", "a/b/", "a/b/node_modules/", "a/b/a/b/"];
const NAMES = ["x", "x.log", "ab", "é", "#x", "!x", "x ", "[x]"];
const FILES = Object.fromEntries(FOLDERS.flatMap((folder) => NAMES.map((name) => [folder + name, ""])));

const PARTS = ["a", "b", "x", "*", "**", "*.log", "?", "??", "a*", "[ab]", "[!a]", "[a-x]*", "node_modules", "é"];
const ODD_PARTS = ["\\#x", "#x", "\\!x", "x\\ ", "x ", "\\[x]", "[x", "[[:alpha:]]", "***"];
const part = fc.oneof({ arbitrary: fc.constantFrom(...PARTS), weight: 5 }, fc.constantFrom(...ODD_PARTS));
const rule = fc
  .tuple(
    fc.constantFrom("", "", "", "!", "/", "!/"),
    fc.array(part, { minLength: 1, maxLength: 3, size: "xsmall" }).map((parts) => parts.join("/")),
    fc.constantFrom("\n", "\n", "/\n", "\r\n"),
  )
  .map((pieces) => pieces.join(""));
const rules = fc.array(rule, { maxLength: 4 }).map((lines) => lines.join(""));
const IGNORE_FILES = [".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"];

function git(cwd, ...args) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  return execFileSync("git", args, { cwd, env, encoding: "utf8", stdio: "pipe" });
}

test.skipIf(lacks("git"))("under random rules, the files that are left are those that git leaves", async () => {
  const env = envWith(FILES, { env: { GIT_CONFIG_GLOBAL: "/dev/null", XDG_CONFIG_HOME: "/nowhere" } });
  git(env.cwd, "init");
  const ignoreFiles = fc.record(Object.fromEntries(IGNORE_FILES.map((name) => [name, rules])));
  const property = fc.asyncProperty(ignoreFiles, async (files) => {
    plant(env.cwd, files);
    const left = git(env.cwd, "ls-files", "-z", "--others", "--exclude-standard").split("\0").slice(0, -1);
    expect(pathsOf(await glob(env, "**", { kind: "file" }))).toEqual(left);
    const below = left.filter((path) => path.startsWith("a/b/")).map((path) => path.slice("a/b/".length));
    // Of a root that is ignored itself git leaves nothing, while it was asked for here.
    if (below.length > 0) expect(pathsOf(await glob(env, "**", { kind: "file", root: "a/b" }))).toEqual(below);
  });
  await fc.assert(property, { seed: SEED, numRuns: Number(process.env.RUNS ?? 120) });
});

test("rules hold outside a repository too, but not from above the root, nor within another repository", async () => {
  const env = envWith({ ".gitignore": "*.log\n", "a.log": "", "sub/b.log": "", "repo/.git/": "", "repo/c.log": "" });
  expect(pathsOf(await glob(env, "**/*.log"))).toEqual(["repo/c.log"]);
  expect(pathsOf(await glob(env, "*.log", { root: "sub" }))).toEqual(["b.log"]);
  expect(pathsOf(await glob(env, "*.log", { gitignore: false }))).toEqual(["a.log"]);
});

test("an ignore file that is too large is reported, and one that is a link is not read", async () => {
  const env = envWith({ "sub/.gitignore": "x\n".repeat(2 ** 18), "sub/x": "", rules: "x\n" });
  expect(unwrap(await walkTree(env, ".", { gitignore: true }))).toMatchObject({
    complete: false,
    unreadable: [{ relativePath: "sub/.gitignore", code: "too_large" }],
  });
  rmSync(`${env.cwd}/sub/.gitignore`);
  plant(env.cwd, { "sub/.gitignore": "-> ../rules" });
  expect(pathsOf(await glob(env, "**/x"))).toEqual(["sub/x"]);
});
