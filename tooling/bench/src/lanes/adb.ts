import { createAdbEnv } from "@execenv/adb";
import { startAdb } from "@execenv/lab";
import { execa } from "execa";
import type { Benchmark } from "../benchmark.ts";
import { ask } from "../child.ts";
import { compare, DELAYED_CALLS, trial } from "../compare.ts";
import type { DelayedPorts } from "../processes/delay.ts";
import { DELAY_MS, type Rig } from "../rig.ts";
import { checkEcho, ECHO, echoTrial } from "./echo.ts";

/** Both clients reach one server and device, through one proxy if there is a delay. */
async function againstAdbShell(rig: Rig, delayMs: number): Promise<{ ours: number; peer: number }> {
  const server = await startAdb();
  const delay = delayMs > 0 ? ask<DelayedPorts>("delay", { port: server.port, delayMs }) : undefined;
  try {
    const port = (await delay?.reply)?.server ?? server.port;
    const serial = server.devices[0]?.serial ?? "";
    const [program = "", ...flags] = server.argv(port);
    const args = [...flags, "-s", serial, "shell", "-n", ECHO];
    const settings = {
      stdin: "ignore",
      stripFinalNewline: false,
      extendEnv: false,
      env: { HOME: rig.scratch() },
    } as const;
    const peer = trial(() => execa(program, args, settings), checkEcho);
    const env = await rig.connected(createAdbEnv({ server: `tcp:127.0.0.1:${port}`, serial }));
    return await compare(echoTrial(env), peer, DELAYED_CALLS).finally(() => env.destroy());
  } finally {
    delay?.child.kill();
    await server.stop();
  }
}

export const adb: Benchmark[] = [0, DELAY_MS].map((delayMs) => ({
  name: delayMs > 0 ? `adb +${delayMs} ms: exec` : "adb: exec",
  peer: "spawning adb shell",
  figure: "speed",
  target: { atLeast: 1, unit: "×" },
  note: "The adb server is real and its device is the lab's stand-in. adb shell makes several requests a call.",
  measure: (rig) => againstAdbShell(rig, delayMs),
}));
