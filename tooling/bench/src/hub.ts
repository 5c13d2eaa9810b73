import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { ExecutionEnv } from "@execenv/core";
import { createDeviceEnv } from "@execenv/device";
import { ask } from "./child.ts";
import type { ExecutorsRequest } from "./processes/executors.ts";
import type { Rig, Route } from "./rig.ts";

const COMMAND = fileURLToPath(new URL("../../../apps/cli/bin/execenv.js", import.meta.url));

/** `execenv hub`, in a process of its own. */
interface RunningHub {
  hub: string;
  token: string;
  pid: number;
}

export async function startHub(rig: Rig): Promise<RunningHub> {
  const token = randomBytes(16).toString("hex");
  const child = spawn(process.execPath, [COMMAND, "hub", "--listen", "127.0.0.1:0", "--state", rig.scratch()], {
    env: { EXECENV_HUB_TOKEN: token },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const stop = (): boolean => child.kill();
  process.once("exit", stop);
  rig.own(child, () => process.off("exit", stop) && stop());
  const line = await once(child.stdout, "data", { signal: AbortSignal.timeout(30_000) });
  return { hub: String(line).trim().replace(/.* /, ""), token, pid: Number(child.pid) };
}

/** Starts `count` executors in one child process, and returns their device ids. */
export function startExecutors(rig: Rig, { hub, token }: RunningHub, count: number): Promise<string[]> {
  const request: ExecutorsRequest = { hub, token, folder: rig.scratch(), count };
  const { child, reply } = ask<string[]>("executors", request);
  rig.own(child, () => child.kill());
  return reply;
}

/** A device env whose client, hub and executor are three processes. Any delay is between the client and the hub. */
export async function deviceEnv(rig: Rig, route: Route): Promise<ExecutionEnv> {
  const running = await startHub(rig);
  const [deviceId] = await startExecutors(rig, running, 1);
  const hub = `http://127.0.0.1:${await rig.portBy(route, Number(new URL(running.hub).port))}`;
  return rig.connected(createDeviceEnv({ hub, token: running.token, deviceId }));
}
