import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { readlinkSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { unwrap } from "@execenv/core";
import { labAdb, labCluster, labE2b, labHub, needs, startBackEnds, startProxy, startSshd } from "@execenv/lab";
import { test, vi } from "vitest";
import { dockerSocket } from "../clients.ts";
import { createLaneEnv, FACTORIES } from "../conformance/lanes.ts";
import { descendantsOf, listProcesses } from "./processes.ts";
import { TARGETS } from "./targets.ts";

const CLIENT = fileURLToPath(new URL("client.js", import.meta.url));
const LEASE_MS = 3000;
const GONE_WITHIN = { timeout: 15_000, interval: 500 };
const SOON = { timeout: 30_000, interval: 250 };

// These tests mostly wait for a lease to expire, so many run at once.
vi.setConfig({ maxConcurrency: 10 });

/**
 * Starts a client in its own process. `left` lists the processes that it had started, locally or on the target, that
 * are still running.
 */
async function startClient({ expect, onTestFinished }, { type, options }) {
  const before = new Set(listProcesses().map(({ id }) => id));
  const seconds = `600.${randomInt(1e5, 1e6)}`;
  const order = JSON.stringify({ type, options: { ...options, leaseMs: LEASE_MS }, seconds });
  const client = spawn(process.execPath, [CLIENT, order], { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void client.kill("SIGKILL"));
  const { value: line } = await createInterface(client.stdout)[Symbol.asyncIterator]().next();
  const made = JSON.parse(line);

  const sleeps = () => listProcesses().filter(({ command }) => command === `sleep ${seconds}`);
  await expect.poll(sleeps, SOON).toHaveLength(made.sleeps);
  const [all, [{ namespace }]] = [listProcesses(), sleeps()];
  const isApart = namespace !== readlinkSync("/proc/self/ns/pid");
  const onTarget = isApart ? all.filter((each) => each.namespace === namespace && !before.has(each.id)) : sleeps();
  const ids = new Set([...onTarget, ...descendantsOf(client.pid, all)].map(({ id }) => id));
  return { ...made, kill: () => client.kill("SIGKILL"), left: () => listProcesses().filter(({ id }) => ids.has(id)) };
}

async function watchdogStarted(env) {
  unwrap(await env.exec("until ls /tmp/execenv-*/watchdog.*; do sleep 0.1; done", { timeoutMs: SOON.timeout }));
}

/** By lane: the address to put a proxy before, and the options that lead through it. */
const ROUTES = {
  async ssh({ onTestFinished }) {
    const sshd = await startSshd();
    onTestFinished(() => sshd.stop());
    const { host, username, privateKey, hostKeys } = sshd;
    const login = { host, username, privateKey, configFile: false, hostKeyFingerprint: hostKeys[0].fingerprint };
    return [sshd.port, (port) => ({ ...login, port })];
  },
  docker: () => [dockerSocket(), (port) => ({ dockerHost: `tcp://127.0.0.1:${port}` })],
  k8s: () => [labCluster().port, (port) => ({ kubeconfig: labCluster().kubeconfigVia(port) })],
  e2b: () => [
    labE2b().port,
    (port) => ({ apiUrl: `http://127.0.0.1:${port}`, sandboxUrl: `http://127.0.0.1:${port}` }),
  ],
  adb: () => [labAdb().port, (port) => ({ server: `tcp:127.0.0.1:${port}` })],
  device: () => [labHub().port, (port) => ({ hub: `http://127.0.0.1:${port}` })],
};

startBackEnds(...Object.keys(ROUTES));

test.concurrent.for(Object.keys(ROUTES))(
  "%s: the lease goes on when the open connections die in silence and new ones work",
  { timeout: 180_000 },
  async (name, context) => {
    needs(context, name, TARGETS[name][0]);
    const [port, via] = await ROUTES[name](context);
    await using proxy = await startProxy({ port });
    await using env = createLaneEnv(name, { ...via(proxy.port), leaseMs: 3 * LEASE_MS });
    const job = unwrap(await env.startBackground("sleep 600"));
    // Until the watchdog runs, the pod's slow start counts against the lease.
    if (name === "k8s") await watchdogStarted(env);
    proxy.strand();
    await sleep(7 * LEASE_MS);
    // So that the next call does not wait for a probe to notice.
    proxy.cut();
    await context.expect.poll(() => env.pollBackground(job), SOON).toMatchObject({ value: { running: true } });
  },
);

test.concurrent.for(Object.keys(TARGETS))(
  "%s: a client that is killed leaves nothing 15 s later, and a live one loses nothing",
  { timeout: 180_000 },
  async (name, context) => {
    const { expect, onTestFinished } = context;
    const [need, start] = TARGETS[name];
    needs(context, need);
    const lane = await start();
    onTestFinished(() => lane.stop?.());

    const victim = await startClient(context, lane);
    onTestFinished(() => lane.remove?.(victim.handle));
    const live = FACTORIES[lane.type]({ ...lane.options, leaseMs: LEASE_MS });
    onTestFinished(() => live.destroy());
    const file = unwrap(await live.createTempFile());
    const job = unwrap(await live.startBackground("sleep 600"));
    const command = live.execStream("read -r code; exit $code", { stdin: "pipe" });
    expect(await (lane.isRunning?.(victim.handle) ?? live.exists(victim.file).then(unwrap))).toBe(true);

    victim.kill();
    await expect.poll(victim.left, GONE_WITHIN).toEqual([]);
    if (lane.isRunning) await expect.poll(() => lane.isRunning(victim.handle), SOON).toBe(false);
    else expect(unwrap(await live.exists(victim.file))).toBe(false);
    if (name === "host") expect(unwrap(await live.exists(victim.cwd))).toBe(false);

    expect(unwrap(await live.exists(file))).toBe(true);
    expect(unwrap(await live.pollBackground(job)).running).toBe(true);
    unwrap(await command.write("7\n"));
    expect(unwrap(await command.wait())).toEqual({ exitCode: 7 });
  },
);
