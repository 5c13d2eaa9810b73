import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { ok, unwrap, wrapEnv } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { createCommandEnv } from "@execenv/posix";
import { copyTree } from "@execenv/workspace";
import { afterAll, describe, expect, test } from "vitest";
import { describeLocal, file, folder, link, plant, scratch } from "./trees.ts";

const here = createHostEnv({});
/** Another env on this machine's files, so that a test can plant and inspect both ends. */
const there = createCommandEnv({ argv: ["env"] });
afterAll(() => Promise.all([here.destroy(), there.destroy()]));

/** Like `plant`, with the folders on the way. */
function tree(root, entries) {
  const parents = Object.keys(entries).flatMap((path) =>
    [...path.matchAll(/\//g)].map(({ index }) => [path.slice(0, index), folder()]),
  );
  return plant(root, { ...Object.fromEntries(parents), ...entries });
}

const gitDirectory = (path) => ({
  [`${path}/HEAD`]: file("ref: refs/heads/main\n"),
  [`${path}/objects`]: folder(),
  [`${path}/refs`]: folder(),
});
const left = (...paths) => paths.map((relativePath) => ({ relativePath, code: "existing_git" }));
const HOOK = file("#!/bin/sh\n", 0o755);

function git(cwd, ...args) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"];
  return execFileSync("git", [...identity, ...args], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
}

function commit(cwd, text) {
  appendFileSync(`${cwd}/notes`, text);
  git(cwd, "add", "notes");
  git(cwd, "commit", "-m", text);
  return git(cwd, "rev-parse", "HEAD");
}

const CASES = {
  "a .git at any depth": [
    { ".git/config": file("mine"), "a/b/.git/config": file("mine") },
    { ".git/config": file("theirs"), ".git/hooks/pre-commit": HOOK, "a/b/.git/hooks/pre-commit": HOOK },
    [".git", "a/b/.git"],
  ],
  "a .git that the source has as a file or a link": [
    { ".git/config": file(), "a/.git": file("gitdir: /nowhere"), "b/.git": link("/nowhere") },
    { ".git": link("a"), "a/.git": file("gitdir: ../elsewhere"), "b/.git/config": file() },
    [".git", "a/.git", "b/.git"],
  ],
  "names that a file system may read as .git": [
    { ".git/config": file() },
    Object.fromEntries(
      [".GIT", ".g\u200cit", "GIT~1", ".git. ", ".git::$INDEX_ALLOCATION"].map((n) => [`${n}/f`, HOOK]),
    ),
    [".GIT", ".git. ", ".git::$INDEX_ALLOCATION", ".g\u200cit", "GIT~1"],
  ],
  "a .git below a folder that is spelled otherwise": [
    { "caf\u00e9/.git/config": file(), "cafe\u0301": folder() },
    { "cafe\u0301/.git/config": HOOK },
    ["cafe\u0301/.git"],
  ],
  "the folder that a .git file or link names, even a missing one": [
    { ".git": file("gitdir: store/one\n"), "store/one/config": file(), "a/.git": link("../store/two") },
    { "store/one/config": HOOK, "store/two/config": HOOK },
    ["store/one", "store/two"],
  ],
  "a link on the way to that folder": [
    { ".git": file("gitdir: way/repo\n"), way: link("real"), "real/repo/config": file() },
    { "way/repo/config": HOOK },
    ["way"],
  ],
  "a git directory under another name": [gitDirectory("store"), { "store/hooks/pre-commit": HOOK }, ["store"]],
  "a folder of the repository, such as an empty submodule, that would get a .git": [
    { ".git/config": file(), module: folder() },
    { "module/.git/config": HOOK },
    ["module/.git"],
  ],
};

describe.for(["tar", "file calls"])("a copy out of another env, by %s, leaves and names", (way) => {
  test.for(Object.keys(CASES))("%s", async (name, context) => {
    const [existing, sent, named] = CASES[name];
    const [from, to] = [tree(scratch(context), { ...sent, work: file() }), tree(scratch(context), existing)];
    const entriesIn = () => Object.entries(describeLocal(to)).map(([path, { kind, digest }]) => [path, kind, digest]);
    const before = entriesIn();
    const destination = way === "tar" ? here : guardEnv(here, { roots: [to], commands: "deny" });
    const result = unwrap(await copyTree(there, from, destination, to));
    expect(result).toMatchObject({ complete: false, unwritten: left(...named) });
    expect(entriesIn().filter(([path]) => path !== "work")).toEqual(before);
    expect(existsSync(`${to}/work`)).toBe(true);
  });
});

test("a .git is found where the destination takes two names for one folder", async (context) => {
  const [from, to] = [tree(scratch(context), { "LONGNA~1/.git/f": HOOK }), tree(scratch(context), { x: file() })];
  const info = unwrap(await here.fileInfo(to));
  const files = here.withoutSymlinks();
  const fileInfo = async (path) => (path === `${to}/LONGNA~1/.git` ? ok(info) : files.fileInfo(path));
  const aliasing = wrapEnv(here, { withoutSymlinks: () => ({ ...files, fileInfo }) }, { unlisted: "forward" });
  expect(unwrap(await copyTree(there, from, aliasing, to)).unwritten).toEqual(left("LONGNA~1/.git"));
});

test("a destination in a git directory is refused before anything is created, also through a link", async (context) => {
  const from = tree(scratch(context), { "pre-commit": HOOK });
  const to = tree(scratch(context), {
    ".git/hooks": folder(),
    out: link(".git/hooks"),
    ...gitDirectory("bare"),
    "tree/.git": file("gitdir: ../tree/store\n"),
    "tree/store": folder(),
  });
  const before = describeLocal(to);
  for (const path of [".git", ".git/hooks", ".git/new/deep", "out", "out/new", "bare/hooks", "tree/store/hooks"])
    expect(await copyTree(there, from, here, `${to}/${path}`), path).toMatchObject({ error: { code: "existing_git" } });
  expect(describeLocal(to)).toEqual(before);
});

test("a repository arrives where there is none, and is not named while both ends have the same", async (context) => {
  const from = tree(scratch(context), { ".git/config": file(), "new/.git/config": file() });
  const to = `${tree(scratch(context), { ".git/config": file() })}/out`;
  expect(unwrap(await copyTree(there, from, here, to))).toMatchObject({ complete: true, entries: 5 });
  expect(unwrap(await copyTree(there, from, here, to))).toMatchObject({ complete: true, unwritten: [] });
});

describe("a repository that is sent from this machine again", () => {
  async function sent(context) {
    const [from, to] = [scratch(context), scratch(context)];
    git(from, "init", "--initial-branch=main");
    commit(from, "first");
    const send = async (options) => unwrap(await copyTree(here, from, there, to, { onlyChanged: true, ...options }));
    await send();
    return { from, to, send };
  }

  test("brings the copy up to date, also after its refs were packed", async (context) => {
    const { from, to, send } = await sent(context);
    git(to, "status");
    for (const text of ["second", "third"]) {
      const head = commit(from, text);
      if (text === "third") git(from, "gc");
      expect((await send()).complete).toBe(true);
      expect([git(to, "rev-parse", "HEAD"), git(to, "status", "--short")]).toEqual([head, ""]);
    }
  });

  test("leaves a copy that has commits of its own, and says so", async (context) => {
    const { from, to, send } = await sent(context);
    const theirs = commit(to, "theirs");
    commit(from, "our own");
    expect(await send()).toMatchObject({ complete: false, unwritten: left(".git") });
    expect([git(to, "rev-parse", "HEAD"), readFileSync(`${to}/notes`, "utf8")]).toEqual([theirs, "firstour own"]);
  });

  test("leaves the copy if the source is said not to be trusted", async (context) => {
    const { from, to, send } = await sent(context);
    writeFileSync(`${from}/.git/hooks/pre-commit`, "");
    expect((await send({ updateGit: false })).unwritten).toEqual(left(".git"));
    expect(existsSync(`${to}/.git/hooks/pre-commit`)).toBe(false);
  });
});
