import { createAdbEnv } from "@execenv/adb";
import { startAdb } from "@execenv/lab";
import { execa } from "execa";
import type { Benchmark } from "../benchmark.ts";
import { ask } from "../child.ts";
import { compare, DELAYED_CALLS, trial } from "../compare.ts";
import type { DelayedPorts } from "../processes/delay.ts";
import { DELAY_MS } from "../rig.ts";
import { checkEcho, ECHO, echoTrial } from "./echo.ts";

export const adb: Benchmark[] = [
  {
    name: `adb: exec, ${DELAY_MS} ms away`,
    peer: "spawning adb shell",
    figure: "speed",
    target: { atLeast: 1, unit: "×" },
    note: "Both adb clients reach the same server and stand-in device through one proxy. adb shell makes several requests a call.",
    async measure(rig) {
      const server = await startAdb();
      const { child, reply } = ask<DelayedPorts>("delay", { port: server.port, delayMs: DELAY_MS });
      try {
        const port = (await reply).ssh;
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
        child.kill();
        await server.stop();
      }
    },
  },
];
