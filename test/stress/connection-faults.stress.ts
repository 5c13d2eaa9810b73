import { randomBytes, randomUUID } from "node:crypto";
import { dirname } from "node:path";
import { unwrap } from "@execenv/core";
import { labAdb, labCluster, labDocker, labE2b, labHub, labLanes, needs, startProxy } from "@execenv/lab";
import { createLanes } from "@execenv/lanes";
import fc from "fast-check";
import { describe, test, vi } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";
import { scratch } from "../copy/trees.ts";
import { SEED } from "../differential/paths.ts";
import { labLane, lanesOf, run } from "../sessions/fixtures.ts";
import { recovered, settled } from "./invariants.ts";
import { isExecutorsHelper, processesWith, seenFromOutside } from "./targets.ts";

const POINTS = Number(process.env.POINTS ?? 1);
const LEASE_MS = 60_000;
const SOON = { timeout: 30_000, interval: 250 };
const url = (port) => `http://127.0.0.1:${port}`;

/** Where each lane's proxy leads, and the options that go through it. */
const ROUTES = {
  ssh: [
    () => labLanes().ssh.options.port,
    (port, folder) => ({ port, acceptNewHostKey: true, knownHostsFile: `${folder}/known` }),
  ],
  docker: [() => labDocker().dockerHost.slice("unix://".length), (port) => ({ dockerHost: `tcp://127.0.0.1:${port}` })],
  k8s: [() => labCluster().port, (port) => ({ kubeconfig: labCluster().kubeconfigVia(port) })],
  e2b: [() => labE2b().port, (port) => ({ apiUrl: url(port), sandboxUrl: url(port) })],
  adb: [() => labAdb().port, (port) => ({ server: `tcp:127.0.0.1:${port}` })],
  device: [() => labHub().port, (port) => ({ hub: url(port) })],
};

/** Faults that break the open connections. New connections work. */
const FAULTS = {
  reset: (proxy) => proxy.cut(),
  stall: (proxy) => proxy.strand(),
  "half-close": (proxy) => proxy.halfClose(),
};

function writing(size) {
  return async ({ open, under, expect, fault }) => {
    const env = unwrap(await open());
    const content = randomBytes(size / 2).toString("hex");
    unwrap(await env.writeFile("f", "old"));
    const result = await under(() => env.writeFile("f", content));
    const found = await recovered(env, "cat f");
    const state = found === content ? "new" : found === "old" ? "old" : "torn";
    expect(result.ok ? ["new"] : result.error.mayHaveRun ? ["old", "new"] : ["old"]).toContain(state);
    // A target that has not seen its connection end still waits for the rest.
    if (fault !== "stall") await vi.waitFor(async () => expect(await recovered(env, "ls -A")).toBe("f\n"), SOON);
  };
}

/**
 * The calls to disturb. Each function gets `under`, which runs a call with the fault armed, and then checks what must
 * be true whether or not the call succeeded.
 */
const PHASES = {
  async connect({ open, under, expect }) {
    const opened = await under(open);
    const env = opened.ok ? opened.value : unwrap(await open());
    expect(await recovered(env, "echo up")).toBe("up\n");
  },
  async exec({ open, under, expect }) {
    const env = unwrap(await open());
    const stdin = randomBytes(20_000).toString("hex");
    const result = await under(() => env.exec("echo >>runs; tee copy; mv copy whole; exit 3", { stdin }));
    if (result.ok) expect(result.value).toMatchObject({ exitCode: 3, stdout: stdin, stderr: "" });
    expect(["", stdin]).toContain(await recovered(env, "cat whole"));
    const runs = Number(await recovered(env, "cat runs 2>/dev/null | wc -l"));
    expect(result.ok ? [1] : result.error.mayHaveRun ? [0, 1] : [0]).toContain(runs);
  },
  // The engine writes each of these sizes by a different code path.
  "a small write": writing(4000),
  "a write": writing(600_000),
  "a large write": writing(1_500_000),
  async snapshot({ lanes, open, under, expect }) {
    const env = unwrap(await open());
    const sums = await run(env, "for n in 1 2 3; do head -c 300000 /dev/urandom >f$n; done; cksum *");
    if (!(await under(() => lanes.save(env))).ok) {
      await recovered(env, "true");
      unwrap(await lanes.save(env));
    }
    await env.destroy();
    expect(await run(unwrap(await open()), "cksum *")).toBe(sums);
  },
  async destroy({ open, under, expect, mark }) {
    const env = unwrap(await open());
    unwrap(await env.startBackground(`sleep 600; : ${mark}`));
    await under(() => env.destroy().then(() => ({ ok: true })));
    expect((await env.exec("true")).error.code).toBe("destroyed");
  },
};

/** Gives the bytes that the phase's call has taken, and whether the fault came. Without `at`, there is no fault. */
async function round(context, name, phase, fault, at) {
  const { expect } = context;
  const [address, via] = ROUTES[name];
  await using proxy = await startProxy({ port: address() });
  const [folder, labels, warnings] = [scratch(context), { test: randomUUID() }, []];
  const lane = labLane(name, {
    options: { ...via(proxy.port, folder), keepAliveMs: 1000, leaseMs: LEASE_MS, connectTimeoutMs: 30_000 },
    snapshots: { store: folder },
  });
  const lanes = unwrap(
    createLanes({ version: 1, lanes: { lane } }, { logger: { warn: (line) => warnings.push(line) } }),
  );
  let [bytes, hasFired] = [0, false];
  async function under(call) {
    const before = proxy.bytes;
    if (at !== undefined) proxy.after(at, () => [(hasFired = true), FAULTS[fault](proxy)]);
    const result = await settled(call());
    proxy.after(Infinity, () => {});
    bytes = proxy.bytes - before;
    return result;
  }
  try {
    await PHASES[phase]({
      lanes,
      under,
      expect,
      fault,
      mark: labels.test,
      open: () => lanes.open("lane", { sessionId: labels.test, labels }),
    });
  } finally {
    await lanes.close();
  }
  // A sandbox or process that could not be removed must have been reported.
  const watcher = lanesOf(context, { lane: labLane(name) });
  const left = async () => unwrap(await watcher.listSandboxes({ labels })).sandboxes.map((sandbox) => sandbox.name);
  if (!warnings.some((line) => /may be left|not killed/.test(line)))
    await vi.waitFor(async () => expect([...(await left()), ...processesWith(labels.test)]).toEqual([]), SOON);
  if (fault !== "stall") await vi.waitFor(() => expect(proxy.open).toBe(0), SOON);
  return { bytes, hasFired };
}

describe.for(Object.keys(ROUTES))("on %s", (name) => {
  const cases = Object.keys(PHASES).flatMap((phase) => Object.keys(FAULTS).map((fault) => [fault, phase]));
  test.concurrent.for(cases)("a %s during %s does no harm", async ([fault, phase], context) => {
    needs(context, /docker|k8s/.test(name) ? `own-${name}` : name);
    const { bytes: whole } = await round(context, name, phase, fault, undefined);
    const seed = SEED * 100 + cases.findIndex((other) => other.join() === [fault, phase].join());
    for (const part of fc.sample(fc.nat(999), { seed, numRuns: POINTS, unbiased: true })) {
      const firesAt = async (at) => {
        const { hasFired } = await round(context, name, phase, fault, at).catch((cause) => {
          throw new Error(`With SEED=${SEED}, at byte ${at} of ${whole}: ${cause.message}`, { cause });
        });
        return hasFired;
      };
      // A call does not take the same number of bytes each time, so it may end before a late point.
      const at = Math.ceil((whole * part) / 1000);
      context.expect((await firesAt(at)) || (await firesAt(1))).toBe(true);
    }
  });

  // The other lanes have a sandbox for each env.
  test.runIf(["ssh", "adb", "device"].includes(name))(
    "no process or temporary folder outlasts the leases of those envs, whatever was reported",
    async (context) => {
      needs(context, name);
      await using env = createLaneEnv(name);
      const namespace = (await run(env, "readlink /proc/self/ns/pid")).trim();
      const own = unwrap(await env.createTempDir()).replace(/(execenv-[^/]+).*/, "$1");
      const patiently = { timeout: 3 * LEASE_MS, interval: 1000 };
      const folders = () => run(env, `find ${dirname(own)} -maxdepth 1 -user $(id -u) -name 'execenv-*'`);
      await vi.waitFor(async () => context.expect(await folders()).toBe(`${own}\n`), patiently);
      await env.destroy();
      const target = seenFromOutside(namespace, name === "device" ? isExecutorsHelper : undefined);
      await vi.waitFor(() => context.expect(target.ours().map(target.describe)).toEqual([]), patiently);
    },
  );
});
