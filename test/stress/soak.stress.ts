import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { needs } from "@execenv/lab";
import { expect, test, vi } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import { run } from "../sessions/fixtures.ts";

const CALLS = Number(process.env.CALLS ?? 100_000);
const CALLERS = 64;
const ENVS = 50;
const REST_MS = 12_000;
const MIB = 2 ** 20;
const LANES = ["host", "ssh", "docker", "k8s", "e2b", "adb", "device"];

/** It counts all that the target's user can see, so nothing else should use the lane meanwhile. */
const COUNT_THERE = `set -- /proc/[0-9]*; processes=$#; set -- /proc/[0-9]*/fd/*; echo $processes $#
  cat /proc/[0-9]*/statm 2>/dev/null | { pages=0; while read -r _ resident _; do pages=$((pages + resident)); done; echo $pages; }`;

/** Ten calls on files of one caller, each with its answer checked. */
async function tenCalls(env, folder, round) {
  const [path, text] = [`${folder}/it's ${round % 7}`, `${folder} ${round}\n`];
  unwrap(await env.writeFile(path, text));
  unwrap(await env.appendFile(path, text));
  expect(unwrap(await env.readTextFile(path))).toBe(text + text);
  expect(unwrap(await env.fileInfo(path)).size).toBe(2 * text.length);
  expect(unwrap(await env.exec(["cat", path])).stdout).toBe(text + text);
  expect(unwrap(await env.exec("cat >&2; exit 3", { stdin: text }))).toMatchObject({
    exitCode: 3,
    stdout: "",
    stderr: text,
  });
  unwrap(await env.renameFile(path, `${folder}/moved`));
  expect(unwrap(await env.listDir(folder)).map(({ name }) => name)).toEqual(["moved"]);
  expect((await env.readTextFile(path)).error.code).toBe("not_found");
  unwrap(await env.remove(`${folder}/moved`));
}

function usageHere() {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return { mib: (heapUsed + external) / MIB, descriptors: readdirSync("/proc/self/fd").length };
}

async function usage(env) {
  // The number of shells that are open after a load varies. Waiting lets the idle ones close.
  await sleep(REST_MS);
  const [processes, descriptors, pages] = (await run(env, COUNT_THERE)).split(/\s+/).map(Number);
  return { here: usageHere(), there: { processes, descriptors, mib: (pages * 4096) / MIB } };
}

test.for(LANES)(
  `${CALLERS} callers make ${CALLS} calls on one env of %s, and neither side grows`,
  async (lane, context) => {
    needs(context, lane);
    await using env = createLaneEnv(lane);
    const top = unwrap(await env.createTempDir());
    async function load(calls) {
      let left = calls / 10;
      const callers = Array.from({ length: CALLERS }, async (_, caller) => {
        while (left-- > 0) await tenCalls(env, `${top}/${caller}`, left);
      });
      await Promise.all(callers);
      return usage(env);
    }
    // The first fifth opens every channel and warms the compiler.
    const [before, after] = [await load(CALLS / 5), await load((4 * CALLS) / 5)];
    console.log(
      lane,
      JSON.stringify({ before, after }, (_, value) => (typeof value === "number" ? Math.round(value) : value)),
    );
    expect(after.here.mib - before.here.mib).toBeLessThan(10);
    expect(after.here.descriptors - before.here.descriptors).toBeLessThan(20);
    expect(after.there.processes - before.there.processes).toBeLessThan(10);
    expect(after.there.descriptors - before.there.descriptors).toBeLessThan(100);
    expect(after.there.mib / before.there.mib).toBeLessThan(1.25);
  },
);

test.for(LANES)(`${ENVS} envs of %s work at once in one process, and leave no descriptor`, async (lane, context) => {
  needs(context, lane);
  const before = usageHere();
  const envs = Array.from({ length: ENVS }, () => createLaneEnv(lane, { connectTimeoutMs: 300_000 }));
  try {
    await Promise.all(envs.map(async (env) => tenCalls(env, unwrap(await env.createTempDir()), 0)));
  } finally {
    await Promise.all(envs.map((env) => env.destroy()));
  }
  await vi.waitFor(() => expect(usageHere().descriptors - before.descriptors).toBeLessThan(5), {
    timeout: 120_000,
    interval: 500,
  });
});
