import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { createDeviceEnv, remoteHub } from "@execenv/device";
import { createHostEnv } from "@execenv/host";
import type { Benchmark } from "../benchmark.ts";
import { ask } from "../child.ts";
import { compare, DELAYED_CALLS, type Trial } from "../compare.ts";
import { startExecutors, startHub } from "../hub.ts";
import type { DelayedPorts } from "../processes/delay.ts";
import { residentMib } from "../resident.ts";
import { DELAY_MS, type Rig } from "../rig.ts";
import { CONTENT, infoTrial, SMALL_CALLS } from "./small-calls.ts";

const GIB = 2 ** 30;
const CHUNK_BYTES = 256 * 1024;
const EXECUTORS = 1000;
/** Two heartbeats. */
const IDLE_MS = 21_000;

const samePath = (path: string): string => path;

const TRANSFERS: Record<string, (env: ExecutionEnv) => Promise<number>> = {
  async up(env) {
    async function* source(): AsyncGenerator<Uint8Array> {
      const chunk = randomBytes(CHUNK_BYTES);
      for (let sent = 0; sent < GIB; sent += CHUNK_BYTES) yield chunk;
    }
    unwrap(await env.writeStream("large", source()));
    return unwrap(await env.fileInfo("large")).size;
  },
  async down(env) {
    let bytes = 0;
    for await (const chunk of unwrap(await env.readStream("sparse"))) bytes += chunk.length;
    return bytes;
  },
};

/** The client, the hub and the executor are three processes. `via` may put something before the hub. */
async function deviceEnv(
  rig: Rig,
  via: (port: number) => Promise<number> = async (port) => port,
): Promise<ExecutionEnv> {
  const running = await startHub(rig);
  const [deviceId] = await startExecutors(rig, running, 1);
  const hub = `http://127.0.0.1:${await via(Number(new URL(running.hub).port))}`;
  const env = await rig.connected(createDeviceEnv({ hub, token: running.token, deviceId }));
  unwrap(await env.writeFile("file", CONTENT));
  return env;
}

const roundTrips = Object.entries(SMALL_CALLS).map(
  ([name, prepare]): Benchmark => ({
    name: `device +${DELAY_MS} ms: ${name}`,
    peer: "empty round trip, and the host",
    figure: "extra",
    target: { atMost: 5, unit: "ms" },
    async measure(rig) {
      let roundTrip: Trial;
      const env = await deviceEnv(rig, async (port) => {
        const { child, reply } = ask<DelayedPorts>("delay", { port, delayMs: DELAY_MS });
        rig.own(child, () => child.kill());
        roundTrip = await rig.emptyRoundTrip(reply);
        return (await reply).server;
      });
      const onHost = prepare(await rig.connected(createHostEnv({ cwd: env.cwd })), samePath);
      return compare(prepare(env, samePath), async () => (await roundTrip()) + (await onHost()), DELAYED_CALLS);
    },
  }),
);

const besideTransfers = Object.entries(TRANSFERS).map(
  ([direction, transfer]): Benchmark => ({
    name: `device: slowest call, 1 GiB ${direction}`,
    peer: "with no transfer",
    figure: "own",
    target: { under: 50, unit: "ms" },
    async measure(rig) {
      const env = await deviceEnv(rig);
      const call = infoTrial(env);
      const slowestDuring = async (work: Promise<unknown>): Promise<number> => {
        let [slowest, isOver] = [0, false];
        const over = work.finally(() => (isOver = true));
        over.catch(() => {});
        for (; !isOver; await sleep(5)) slowest = Math.max(slowest, await call());
        await over;
        return slowest;
      };
      unwrap(await env.exec(["truncate", "-s", String(GIB), "sparse"]));
      await call();
      const peer = await slowestDuring(sleep(2000));
      return { ours: await slowestDuring(transfer(env).then((bytes) => equal(bytes, GIB))), peer };
    },
  }),
);

const idleExecutors: Benchmark = {
  name: "device: hub's memory, 1,000 executors",
  peer: "with none",
  figure: "own",
  target: { under: 300, unit: "MiB" },
  async measure(rig) {
    const { hub, token, pid } = await startHub(rig);
    const peer = residentMib("VmHWM", pid);
    await startExecutors(rig, { hub, token, pid }, EXECUTORS);
    await sleep(IDLE_MS);
    const { devices } = unwrap(await remoteHub({ hub, token }).listDevices());
    equal(devices.filter(({ status }) => status === "online").length, EXECUTORS);
    return { ours: residentMib("VmHWM", pid), peer };
  },
};

export const device: Benchmark[] = [...roundTrips, ...besideTransfers, idleExecutors];
