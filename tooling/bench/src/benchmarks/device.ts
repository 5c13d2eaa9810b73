import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { remoteHub } from "@execenv/device";
import type { Benchmark } from "../benchmark.ts";
import { deviceEnv, startExecutors, startHub } from "../hub.ts";
import { residentMib } from "../resident.ts";
import { CONTENT, infoTrial } from "./small-calls.ts";

const GIB = 2 ** 30;
const CHUNK_BYTES = 256 * 1024;
const EXECUTORS = 1000;
/** Long enough for two heartbeats between an executor and the hub. */
const IDLE_MS = 21_000;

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

const besideTransfers = Object.entries(TRANSFERS).map(
  ([direction, transfer]): Benchmark => ({
    name: `device: slowest call, 1 GiB ${direction}`,
    peer: "with no transfer",
    figure: "own",
    target: { under: 50, unit: "ms" },
    async measure(rig) {
      const env = await deviceEnv(rig, "loopback");
      unwrap(await env.writeFile("file", CONTENT));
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

export const device: Benchmark[] = [...besideTransfers, idleExecutors];
