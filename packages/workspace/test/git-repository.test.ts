import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { describe, expect, onTestFinished, test } from "vitest";
import { copyTree, glob, grep, walkTree } from "../src/index.ts";
import { envWith, lacks, overriding, pathsOf, plant } from "./fixtures.ts";

const LONG = `lib/${"n".repeat(200)}`;
const TRACKED = ["src/lib/util.ts", "src/lib/deep/é.ts", "src/lib-x", "kept.log", LONG, "other/lib/a.ts"];
const UNTRACKED = ["src/lib/built.js", "src/lib/cache/x", "lib/x", "new.log", "src/new.ts", "a.swp", "b.bak"];
const filesOf = (names) => Object.fromEntries(names.map((name) => [name, "text\n"]));

/** A repository with tracked files that its rules match, and a user of its own. */
function repository({ init = [], variables = {}, home = {} } = {}) {
  const tree = { ...filesOf([...TRACKED, ...UNTRACKED]), ".gitignore": "lib/\n*.log\n!built.js\n" };
  const base = envWith({ "home/": "" }).cwd;
  const top = plant(`${base}/repo`, tree);
  plant(`${base}/home`, home);
  const own = {
    HOME: `${base}/home`,
    GIT_CONFIG_NOSYSTEM: "1",
    ...(typeof variables === "function" ? variables(base) : variables),
  };
  const env = createHostEnv({ cwd: top, inheritEnv: ["PATH"], env: own });
  onTestFinished(() => env.destroy());
  const gitIn = (cwd, ...args) =>
    execFileSync(
      "git",
      ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always", ...args],
      {
        cwd,
        env: { PATH: process.env.PATH, ...own },
        encoding: "utf8",
        stdio: "pipe",
      },
    );
  const git = (...args) => gitIn(top, ...args);
  git("init", "--initial-branch=main", ...init);
  git("add", "--force", ".gitignore", ...TRACKED);
  git("commit", "-m", "first");

  /** The files that git keeps in a folder, those of submodules too. */
  const keptByGit = (folder) =>
    gitIn(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
      .split("\0")
      .filter((path) => path !== "" && existsSync(`${folder}/${path}`))
      .flatMap((path) =>
        statSync(`${folder}/${path}`).isFile() ? path : keptByGit(`${folder}/${path}`).map((name) => `${path}/${name}`),
      );
  async function expectAsGit(root = top) {
    const found = unwrap(await glob(env, "**", { kind: "file", root }));
    const paths = found.entries.map(({ relativePath }) => relativePath);
    expect([paths.toSorted(), found.complete]).toEqual([keptByGit(root).sort(), true]);
    return paths;
  }
  return { base, top, env, git, gitIn, expectAsGit };
}

describe.skipIf(lacks("git"))("with gitignore", () => {
  test("what git tracks is copied, listed and searched, and the rest of its ignored folder is not", async () => {
    const { base, top, env, expectAsGit } = repository();
    const expected = await expectAsGit();
    expect(expected).toEqual(expect.arrayContaining(TRACKED));
    const filesIn = async (root, gitignore) =>
      unwrap(await walkTree(env, root, { gitignore })).entries.flatMap(({ kind, relativePath }) =>
        kind === "file" ? relativePath : [],
      );
    unwrap(await copyTree(env, ".", env, `${base}/copy`, { gitignore: true }));
    expect([await filesIn(`${base}/copy`, false), await filesIn(top, true)]).toEqual([expected, expected]);
    expect(existsSync(`${base}/copy/src/lib/cache`)).toBe(false);
    expect(unwrap(await grep(env, ".", { maxMatchesPerFile: 1 })).matches.map((m) => m.relativePath)).toEqual(expected);
    await expectAsGit(`${top}/src`);
  });

  const INDEXES = {
    "of version 3": (git) => git("add", "--force", "--intent-to-add", "new.log"),
    "of version 4": (git) => git("update-index", "--index-version", "4"),
    "that is split": (git, top) => {
      const many = Array.from({ length: 300 }, (_, at) => `many/${String(at).padStart(3, "0")}.log`);
      plant(top, filesOf(many));
      git("add", "--force", "many");
      git("config", "splitIndex.maxPercentChange", "100");
      git("update-index", "--split-index");
      git("rm", "--cached", "--force", "src/lib/util.ts", ...many.slice(40, 250));
      plant(top, { "kept.log": "changed" });
      git("add", "--force", "new.log", "kept.log");
      expect(readFileSync(`${top}/.git/index`).length).toBeLessThan(15_000);
    },
    "that is sparse": (git, top) => {
      git("sparse-checkout", "set", "--sparse-index", "src");
      expect(readFileSync(`${top}/.git/index`, "latin1")).toContain("sdir");
    },
  };
  describe.for(["sha1", "sha256"])("in a repository of %s", (format) => {
    test.for(Object.keys(INDEXES))("an index %s gives what git gives", async (name) => {
      const { top, git, expectAsGit } = repository({ init: [`--object-format=${format}`] });
      INDEXES[name](git, top);
      expect(await expectAsGit()).toContain("src/lib/deep/é.ts");
    });
  });

  test("a linked worktree and a submodule in an ignored folder each go by their own index and rules", async () => {
    const { base, top, git, expectAsGit } = repository();
    plant(top, { ".git/info/exclude": "*.bak\n" });
    git("worktree", "add", "../linked");
    plant(`${base}/linked`, filesOf(UNTRACKED));
    expect(await expectAsGit(`${base}/linked`)).not.toContain("b.bak");

    git("submodule", "add", "--force", top, "lib/module");
    plant(`${top}/lib/module`, filesOf(UNTRACKED));
    expect(await expectAsGit()).toEqual(expect.arrayContaining(["lib/module/kept.log", "lib/module/b.bak"]));
  });

  const RULES = { rules: "*.swp\nsrc/new.ts\nlib-x\n" };
  const NAMING = '[Core] ; a comment\n\tExcludesFile = "~/ru"\\\nles  # another\n';
  const includeIf = (condition) => ({
    home: {
      ...RULES,
      inner: NAMING,
      ".gitconfig": `[includeIf "${condition}"]\npath = inner\n[includeIf "gitdir:/none/"]\npath = wrong\n`,
      wrong: "[core]\nexcludesFile =\n",
    },
  });
  const USERS = {
    "~/.config/git/ignore": { home: { ".config/git/ignore": RULES.rules } },
    XDG_CONFIG_HOME: {
      home: { "x/git/ignore": RULES.rules },
      variables: (base) => ({ XDG_CONFIG_HOME: `${base}/home/x` }),
    },
    "core.excludesFile": { home: { ...RULES, ".gitconfig": NAMING, ".config/git/ignore": "*.bak\n" } },
    GIT_CONFIG_GLOBAL: {
      home: { ...RULES, x: NAMING },
      variables: (base) => ({ GIT_CONFIG_GLOBAL: `${base}/home/x` }),
    },
    "an include": { home: { ...RULES, inner: NAMING, ".config/git/config": "[include]\npath = ../../inner\n" } },
    "an include for a folder": includeIf("gitdir/i:REPO/"),
    "an include for a branch": includeIf("onbranch:ma*"),
    "an include for a remote": includeIf("hasconfig:remote.*.url:https://example.com/**"),
  };
  test.for(Object.keys(USERS))("the global ignore file counts, by %s", async (name) => {
    const { git, expectAsGit } = repository(USERS[name]);
    git("remote", "add", "origin", "https://example.com/a/b");
    expect((await expectAsGit()).filter((path) => /swp|new|bak|lib-x/.test(path))).toEqual(["b.bak", "src/lib-x"]);
  });

  test("core.ignoreCase counts, and no program that the repository names is run", async () => {
    const { top, git, expectAsGit, env } = repository();
    git("config", "core.ignoreCase", "true");
    plant(top, filesOf(["UPPER.LOG"]));
    const expected = await expectAsGit();
    expect(expected).not.toContain("UPPER.LOG");
    git("config", "core.fsmonitor", "touch ran");
    git("config", "include.path", "config");
    expect(pathsOf(await glob(env, "**", { kind: "file" }))).toEqual(expected);
    expect(existsSync(`${top}/ran`)).toBe(false);
  });

  test("a large index is fetched once, and again when it has changed", async () => {
    const { top, git, env: inner } = repository();
    const blob = git("rev-parse", "HEAD:kept.log").trim();
    const input = Array.from({ length: 2000 }, (_, at) => `100644 ${blob}\tgone/${at}\n`).join("");
    execFileSync("git", ["update-index", "--index-info"], { cwd: top, input });
    let fetches = 0;
    const readBinaryFile = (path, signal) => {
      if (path.endsWith("/index")) fetches++;
      return inner.readBinaryFile(path, signal);
    };
    const env = overriding(inner, { readBinaryFile });
    for (let search = 0; search < 2; search++) expect(pathsOf(await glob(env, "*.log"))).toEqual(["kept.log"]);
    expect(fetches).toBe(1);
    git("rm", "--cached", "kept.log");
    git("add", "--force", "new.log");
    expect(pathsOf(await glob(env, "*.log"))).toEqual(["new.log"]);
  });

  test("an index that is cut short makes the answer incomplete, and no damage makes it fail", async () => {
    const { top, git, env } = repository();
    git("update-index", "--index-version", "4");
    const index = readFileSync(`${top}/.git/index`);
    const listWith = async (bytes) => (writeFileSync(`${top}/.git/index`, bytes), unwrap(await glob(env, "*.log")));
    expect(await listWith(index.subarray(0, 200))).toMatchObject({
      complete: false,
      unreadable: [{ relativePath: ".git/index", code: "invalid" }],
    });
    for (const at of [4, 8, 72, 74, 86]) await listWith(Buffer.from(index).fill(0xff, at, at + 4));
  });
});
