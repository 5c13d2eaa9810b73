import { randomBytes } from "node:crypto";
import { readdirSync, utimesSync, writeFileSync } from "node:fs";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { needs, startTarget } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { copyTree } from "@execenv/workspace";
import { afterAll, describe, expect, test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import { IS_THOROUGH } from "../extent.ts";
import { CHECKOUT } from "../root-package.ts";
import {
  describeIn,
  describeLocal,
  file,
  folder,
  link,
  plant,
  plantAwkwardTree,
  scratch,
  TIME,
  withoutTimes,
} from "./trees.ts";

const host = createHostEnv({});
const opened = new Map<string, ExecutionEnv>();
afterAll(() => Promise.all([host, ...opened.values()].map((env) => env.destroy())));

/** A lane's env, and a new folder in it. */
async function onLane(context, lane) {
  needs(context, lane);
  if (!opened.has(lane)) opened.set(lane, createLaneEnv(lane, {}));
  const env = opened.get(lane);
  const base = unwrap(await env.canonicalPath(unwrap(await env.createTempDir())));
  context.onTestFinished(() => env.exec(["chmod", "-R", "u+rwx", base]));
  const run = async (command) =>
    expect(unwrap(await env.exec(`set -e; ${command}`, { cwd: base }))).toMatchObject({ exitCode: 0 });
  return { env, base, run };
}

async function onTarget(context, settings) {
  needs(context, "target");
  const target = await startTarget(settings);
  const env = createCommandEnv({ argv: target.argv, cwd: target.cwd });
  context.onTestFinished(() => env.destroy().then(() => target.stop()));
  return env;
}

async function copyWhole(...args) {
  const result = unwrap(await copyTree(...args));
  expect(result).toMatchObject({ complete: true, unreadable: [], unwritten: [] });
  return result;
}

test("this repository, and an awkward tree, go from the host to a pod to SSH and back, identical", {
  timeout: 300_000,
}, async (context) => {
  const [pod, ssh] = [await onLane(context, "k8s"), await onLane(context, "ssh")];
  const local = scratch(context);
  const source = plantAwkwardTree(`${local}/source`);
  // The checkout itself may change while the test runs.
  const parts = readdirSync(CHECKOUT).filter(
    (name) => ![".lab", ".git", ...(IS_THOROUGH ? [] : ["node_modules"])].includes(name),
  );
  expect(unwrap(await host.exec(["cp", "-a", ...parts, source], { cwd: CHECKOUT })).exitCode).toBe(0);
  await copyWhole(host, source, pod.env, `${pod.base}/tree`);
  await copyWhole(pod.env, `${pod.base}/tree`, ssh.env, `${ssh.base}/tree`);
  const { entries } = await copyWhole(ssh.env, `${ssh.base}/tree`, host, `${local}/back`);
  expect(entries).toBeGreaterThan(IS_THOROUGH ? 10_000 : 1000);
  expect(describeLocal(`${local}/back`)).toEqual(describeLocal(source));
});

test.for(["dash-gnu", "busybox", "mksh-toybox", "docker-busybox", "adb", "device", "e2b"])(
  "%s: an awkward tree arrives and returns identical, and is then found unchanged",
  async (lane, context) => {
    const { env, base } = await onLane(context, lane);
    const local = scratch(context);
    const [source, there] = [plantAwkwardTree(`${local}/source`), `${base}/new/-tr\udcffee`];
    const original = describeLocal(source);
    await copyWhole(host, source, env, there);
    expect(await describeIn(env, there)).toEqual(original);
    await copyWhole(env, there, host, `${local}/back`);
    expect(describeLocal(`${local}/back`)).toEqual(original);

    const unchanged = Object.values(original).filter(({ kind }) => kind !== "directory").length;
    for (const onlyChanged of [true, "content"])
      expect(await copyWhole(host, source, env, there, { onlyChanged })).toMatchObject({ entries: 0, unchanged });
  },
);

// The user of these lanes is not root, so file permissions apply.
describe.for(["dash-gnu", "busybox", "mksh-toybox"])("%s", (lane) => {
  test("a changed file in a read-only folder is sent alone, and the folder gets its mode and time back", async (context) => {
    const { env, base } = await onLane(context, lane);
    const source = plantAwkwardTree(`${scratch(context)}/source`);
    await copyWhole(host, source, env, `${base}/tree`);
    writeFileSync(`${source}/block`, "edited");
    utimesSync(`${source}/read-only/file`, TIME, TIME - 1);
    const second = await copyWhole(host, source, env, `${base}/tree`, { onlyChanged: true });
    expect(second).toMatchObject({ entries: 2, bytes: "edited".length + "kept".length });
    expect({ ...(await describeIn(env, `${base}/tree`)), "": "root" }).toEqual({
      ...describeLocal(source),
      "": "root",
    });
  });

  test("in a tree without links too, folders get their modes and times", async (context) => {
    const { env, base } = await onLane(context, lane);
    const tree = { a: folder(0o555), "a/b": folder(0o500), "a/b/f": file(), "a/empty": folder(0o1777), z: file() };
    const source = plant(scratch(context), tree);
    await copyWhole(host, source, env, `${base}/tree`);
    expect(await describeIn(env, `${base}/tree`)).toEqual(describeLocal(source));
  });

  test("links and hard links in the destination are replaced, and never written through", async (context) => {
    const { env, base, run } = await onLane(context, lane);
    await run(`mkdir out to to/sub; echo secret >out/file; echo secret >out/shared; ln out/shared to/hard
      ln -s ../out to/folder; ln -s ../../out to/sub/deep; ln -s ../out/file to/file; ln -s ../out/new to/dangling
      ln -s ../out to/link; ln -s ../out to/file-for-folder; mkfifo to/fifo; touch to/was-file`);
    const outside = await describeIn(env, `${base}/out`);
    const source = plant(scratch(context), {
      ...Object.fromEntries(["hard", "file", "dangling", "file-for-folder", "fifo"].map((name) => [name, file()])),
      ...Object.fromEntries(["folder", "sub", "sub/deep", "was-file"].map((name) => [name, folder(0o777)])),
      "folder/file": file(),
      "sub/deep/new": file(),
      link: link("file"),
    });
    await copyWhole(host, source, env, `${base}/to`);
    expect(await describeIn(env, `${base}/out`)).toEqual(outside);
    expect({ ...(await describeIn(env, `${base}/to`)), "": "root" }).toEqual({ ...describeLocal(source), "": "root" });
  });

  test("a link that cannot be removed fails the copy, and its target stays as it was", async (context) => {
    const { env, base, run } = await onLane(context, lane);
    await run("mkdir out to; ln -s ../out to/folder; chmod 555 to");
    const outside = await describeIn(env, `${base}/out`);
    const source = plant(scratch(context), { folder: folder(0o500), "folder/file": file() });
    expect(await copyTree(host, source, env, `${base}/to`)).toMatchObject({ error: { code: "permission_denied" } });
    expect(await describeIn(env, `${base}/out`)).toEqual(outside);
  });

  test("nothing is written in a destination folder that cannot be listed, as it may hide a link", async (context) => {
    const { env, base, run } = await onLane(context, lane);
    await run("mkdir -p out to/blind; ln -s ../../out to/blind/sub; chmod 300 to/blind");
    const source = plant(scratch(context), {
      blind: folder(),
      "blind/sub": folder(),
      "blind/sub/f": file(),
      a: file(),
    });
    expect(unwrap(await copyTree(host, source, env, `${base}/to`))).toMatchObject({
      complete: false,
      entries: 1,
      unwritten: [{ relativePath: "blind", code: "permission_denied" }],
    });
    expect(unwrap(await env.listDir(`${base}/out`))).toEqual([]);
  });

  test("what cannot be read is reported and the rest arrives, without special files or set-id bits", async (context) => {
    const { env, base, run } = await onLane(context, lane);
    await run(`mkdir closed shared; touch closed/in secret setid z; mkfifo fifo
      chmod 300 closed; chmod 0 secret; chmod 6755 setid; chmod 2775 shared`);
    const to = scratch(context);
    expect(unwrap(await copyTree(env, base, host, to))).toMatchObject({
      complete: false,
      special: ["fifo"],
      unreadable: [
        { relativePath: "closed", code: "permission_denied" },
        { relativePath: "secret", code: "permission_denied" },
      ],
    });
    unwrap(await host.setMode(`${to}/closed`, 0o700));
    const arrived = describeLocal(to);
    expect(Object.keys(arrived).sort()).toEqual(["", "closed", "setid", "shared", "z"]);
    expect([arrived.setid.mode, arrived.shared.mode]).toEqual([0o755, 0o775]);
  });

  test("a full disk is no_space", async (context) => {
    const env = await onTarget(context, { userland: lane, tmpfs: { "/workspace": "size=256k" } });
    const source = plant(scratch(context), { large: file(randomBytes(2 ** 20)) });
    expect(await copyTree(host, source, env, "tree")).toMatchObject({ error: { code: "no_space" } });
  });
});

test("a target without tar gets and gives an awkward tree by file calls, with all but its times", async (context) => {
  const env = await onTarget(context, { userland: "dash-gnu", without: ["tar"] });
  const local = scratch(context);
  const source = plantAwkwardTree(`${local}/source`);
  await copyWhole(host, source, env, "tree");
  const arrived = await describeIn(env, `${env.cwd}/tree`);
  expect(withoutTimes(arrived)).toEqual(withoutTimes(describeLocal(source)));
  await copyWhole(env, "tree", host, `${local}/back`);
  expect(describeLocal(`${local}/back`)).toEqual(arrived);

  writeFileSync(`${source}/-n`, "-m");
  expect(await copyWhole(host, source, env, "tree", { onlyChanged: true })).toMatchObject({ entries: 1, bytes: 2 });
});
