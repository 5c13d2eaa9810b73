import { execFileSync } from "node:child_process";
import { chownSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { IMAGES } from "@execenv/lab";
import { copyTree } from "@execenv/workspace";
import { expect, test } from "vitest";
import { containerOf, envWith, inHome, isolateEachTest, outputOf, write } from "./fixtures.ts";

isolateEachTest();

const STATUS = "git status --short";
const CHANGES = "?? new.txt";
const gitEnv = (options) => envWith({ image: IMAGES.git, ...options });

function makeRepository() {
  write("project/new.txt", "new\n", 0o644);
  execFileSync("git", ["init", "--quiet", inHome("project")]);
  return inHome("project");
}

async function copyRepositoryInto(env) {
  await using host = createHostEnv();
  unwrap(await copyTree(host, makeRepository(), env, "/workspace"));
}

test.each([
  ["a read-only root and a user of its own", { readOnlyRoot: true, user: 1234 }],
  ["a tmpfs", { mounts: [{ type: "tmpfs", target: "/workspace" }] }],
  ["root in another user's folder", { user: "root" }],
])("git works in a repository copied into the workspace, with %s", async (_, options) => {
  const env = gitEnv(options);
  await copyRepositoryInto(env);
  expect(await outputOf(env, STATUS)).toBe(CHANGES);
});

test("git works in another user's bind mount, also in a terminal, for a guest and after a resume", async () => {
  const source = makeRepository();
  for (const path of [source, `${source}/.git`]) chownSync(path, 4321, 4321);
  const env = gitEnv({ user: "root", mounts: [{ type: "bind", source, target: "/workspace" }] });
  expect(await outputOf(env, STATUS)).toBe(CHANGES);
  expect(unwrap(await env.execStream(STATUS, { pty: { cols: 80, rows: 24 } }).wait())).toEqual({ exitCode: 0 });
  await using guest = envWith({ container: (await containerOf(env)).id });
  expect(await outputOf(guest, STATUS)).toBe(CHANGES);
  await guest.destroy();
  expect(await outputOf(envWith({ resume: unwrap(await env.suspend()) }), STATUS)).toBe(CHANGES);
});

test("git's variables of the image, the env and a command keep their effect, and no other folder is trusted", async () => {
  const setting = (key, value) => ({ GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: key, GIT_CONFIG_VALUE_0: value });
  const env = gitEnv({
    user: "root",
    createOptions: { Env: ["GIT_CONFIG_PARAMETERS='from.image=1'"] },
    env: setting("from.env", "2"),
  });
  await copyRepositoryInto(env);
  expect(await outputOf(env, `${STATUS}; git config from.image; git config from.env`)).toBe(`${CHANGES}\n1\n2`);
  const own = await env.exec(`${STATUS}; git config from.command`, { env: setting("from.command", "3") });
  expect(unwrap(own).stdout).toBe(`${CHANGES}\n3\n`);
  expect(unwrap(await env.exec(`cd ~lab && git init -q && ${STATUS}`)).stderr).toContain("dubious ownership");
});

test("a git that reads safe.directory only from files works too, and still has the system's settings", async () => {
  // A stand-in for git 2.34 as Ubuntu 22.04 has it: the lab's git, with the variable hidden from it.
  const script = `#!/bin/sh
    [ "$1" != version ] || exec echo git version 2.34.1
    exec env -u GIT_CONFIG_PARAMETERS /usr/bin/git "$@"`;
  const mounts = [
    { type: "bind", source: write("old-git", script, 0o755), target: "/usr/local/bin/git" },
    { type: "bind", source: write("gitconfig", "[from]\nsystem = 1\n", 0o644), target: "/etc/gitconfig" },
    { type: "tmpfs", target: "/workspace" },
  ];
  const env = gitEnv({ readOnlyRoot: true, mounts });
  await copyRepositoryInto(env);
  expect(await outputOf(env, `${STATUS}; git config from.system`)).toBe(`${CHANGES}\n1`);
});

test("where the workspace is the user's own, commands get no variable for git", async () => {
  expect(await outputOf(gitEnv(), "env")).not.toContain("GIT_");
});
