import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import { createHostEnv } from "@execenv/host";
import { needs, startTarget } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { copyTree } from "@execenv/workspace";
import { afterAll, describe, expect, test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import {
  describeIn,
  describeLocal,
  file,
  folder,
  link,
  plant,
  plantAwkwardTree,
  scratch,
  withoutTimes,
} from "./trees.ts";

const host = createHostEnv({});
afterAll(() => host.destroy());

const MIB = 2 ** 20;
const OLD = { a: file("old"), b: file("old"), c: link("a"), link: link("."), z: file("old") };
const NEW = { a: file(randomBytes(MIB)), b: file(randomBytes(8 * MIB)), c: file("new"), link: link("b"), z: link("a") };

const content = (description) => ({ ...withoutTimes(description), "": "root" });

describe.for(["dash-gnu", "busybox", "mksh-toybox", "guarded"])("at a %s destination", (way) => {
  /** An env, and a folder in it that holds the tree. */
  async function holding(context, tree) {
    const lane = way === "guarded" ? "host" : way;
    needs(context, lane);
    const inner = createLaneEnv(lane);
    context.onTestFinished(() => inner.destroy());
    const to = unwrap(await inner.canonicalPath(unwrap(await inner.createTempDir())));
    unwrap(await copyTree(host, plant(scratch(context), tree), inner, to));
    return { inner, to, env: way === "guarded" ? guardEnv(inner, { roots: [to], commands: "deny" }) : inner };
  }

  test("files and links replace each other", async (context) => {
    const [{ env, to }, from] = [await holding(context, OLD), plant(scratch(context), NEW)];
    expect(unwrap(await copyTree(host, from, env, to))).toMatchObject({ complete: true, entries: 5 });
    expect(content(await describeIn(env, to))).toEqual(content(describeLocal(from)));
  });

  test.skipIf(way === "guarded")("entries of any name replace their earlier copies", async (context) => {
    const [{ env, to }, from] = [await holding(context, {}), plantAwkwardTree(scratch(context))];
    plant(from, { ".hidden": file(), "..twice": file(), d: folder(), "d/.only": link("nowhere") });
    for (let round = 0; round < 2; round++) expect(unwrap(await copyTree(host, from, env, to)).complete).toBe(true);
    expect({ ...(await describeIn(env, to)), "": "root" }).toEqual({ ...describeLocal(from), "": "root" });
  });

  test("a copy that is stopped within a large file loses nothing, and keeps what has arrived", async (context) => {
    const [{ env, to }, from] = [await holding(context, OLD), plant(scratch(context), NEW)];
    const before = await describeIn(env, to);
    const controller = new AbortController();
    const onProgress = ({ relativePath }) => relativePath === "b" && controller.abort();
    const result = await copyTree(host, from, env, to, { onProgress, abortSignal: controller.signal });
    expect(result).toMatchObject({ error: { code: "aborted" } });
    expect(content(await describeIn(env, to))).toEqual(content({ ...before, a: describeLocal(from).a }));
  });

  test("a folder that is copied onto itself by way of another env stays as it is", async (context) => {
    const { env, inner, to } = await holding(context, { ...NEW, d: folder(), "d/up": link("../a") });
    const before = content(await describeIn(env, to));
    const other = way === "guarded" ? inner : guardEnv(inner, { commands: "deny" });
    expect(unwrap(await copyTree(other, to, env, to)).complete).toBe(true);
    expect(content(await describeIn(env, to))).toEqual(before);
  });
});

test.for(["dash-gnu", "busybox", "mksh-toybox"])(
  "on %s, a disk that fills costs none of the files and links that were being replaced",
  async (userland, context) => {
    needs(context, "target");
    await using target = await startTarget({ userland, tmpfs: { "/workspace": "size=256k" } });
    await using env = createCommandEnv({ argv: target.argv, cwd: target.cwd });
    // A tmpfs needs a page for a link's target only if that is long.
    const trees = [
      [
        { a: file("old"), b: file("old") },
        { a: file(randomBytes(200_000)), b: file(randomBytes(200_000)) },
      ],
      [{ link: link("old") }, { filler: file(randomBytes(2 ** 18)), link: link("n".repeat(200)) }],
    ];
    for (const [old, next] of trees) {
      const [to, from] = [`${env.cwd}/tree`, plant(scratch(context), next)];
      unwrap(await copyTree(host, plant(scratch(context), old), env, to));
      const [before, sent] = [content(await describeIn(env, to)), content(describeLocal(from))];
      expect(await copyTree(host, from, env, to)).toMatchObject({ error: { code: "no_space" } });
      const after = content(await describeIn(env, to));
      for (const path of Object.keys({ ...before, ...after }))
        expect([before[path] ?? sent[path], sent[path]], path).toContainEqual(after[path]);
      unwrap(await env.remove(to, { recursive: true }));
    }
  },
);

test.skipIf(spawnSync("perl", ["-e", "1"]).status !== 0).for([
  ["with perl, replacing files starts no mv for each folder", "mv"],
  ["files are replaced though perl is broken", "perl"],
])("%s", async ([, broken], context) => {
  const programs = scratch(context);
  writeFileSync(`${programs}/${broken}`, "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  await using env = createHostEnv({ env: { PATH: `${programs}:${process.env.PATH}` } });
  const tree = (text) => ({ a: file(text), d: folder(), "d/.b": file(text), "d/..\n": file(text) });
  const [from, to] = [plant(scratch(context), tree("new")), plant(scratch(context), tree("old"))];
  expect(unwrap(await copyTree(host, from, env, to)).complete).toBe(true);
  expect(content(describeLocal(to))).toEqual(content(describeLocal(from)));
});

test("what a guard does not let a link replace stays", async (context) => {
  const [from, to] = [plant(scratch(context), { tools: link("x") }), plant(scratch(context), { tools: file() })];
  const before = content(describeLocal(to));
  const guarded = guardEnv(host, { readOnly: ["**/tools/hooks"], commands: "deny" });
  expect(unwrap(await copyTree(host, from, guarded, to)).unwritten).toEqual([
    { relativePath: "tools", code: "policy_denied", reason: "holds_rule" },
  ]);
  expect(content(describeLocal(to))).toEqual(before);
});

test("what the source cannot read changes nothing at the destination", async (context) => {
  needs(context, "dash-gnu");
  await using env = createLaneEnv("dash-gnu");
  const from = unwrap(await env.createTempDir());
  unwrap(await env.exec("mkdir d; echo >f; chmod 0 d f", { cwd: from }));
  const to = plant(scratch(context), { d: folder(), "d/kept": file(), f: link("d") });
  const before = content(describeLocal(to));
  expect(unwrap(await copyTree(env, from, host, to)).unreadable).toHaveLength(2);
  expect(content(describeLocal(to))).toEqual(before);
});
