// The process that runs the real adb server and its stand-in devices. It is in a box's PID namespace, and ends with it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { withFreePort } from "../network/loopback.ts";
import { waitUntil } from "../system/wait.ts";
import { askServer } from "./ask-server.ts";
import { Device } from "./device/device.ts";
import type { DeviceSettings } from "./device/launch.ts";
import type { DeviceState } from "./options.ts";

/** The parent's first message, which starts the server and the devices. */
interface Start {
  program: string[];
  home: string;
  devices: DeviceSettings[];
}

/** The reply to {@link Start}. */
export interface Started {
  port: number;
  serials: string[];
}

/** A message that changes the state of one device. */
interface Change {
  device: number;
  action: "plug" | "unplug" | "stall" | "resume";
  state?: DeviceState | undefined;
}

export type Message = Start | Change | "restart";

let devices: Device[] = [];
let restartServer: () => Promise<void> = async () => {};

async function start(plan: Start): Promise<Started> {
  const port = await withFreePort((free) => startServer(plan, free));
  devices = plan.devices.map((settings) => new Device(settings, port));
  await Promise.all(devices.map((device) => device.start()));
  return { port, serials: devices.map(({ serial }) => serial) };
}

async function startServer(plan: Start, port: number): Promise<number> {
  const [program = "", ...args] = plan.program;
  // With no host in `-L`, adb listens only on loopback. The variables stop it from searching for real devices.
  const server = spawn(program, [...args, "-L", `tcp:${port}`, "server", "nodaemon"], {
    env: { HOME: plan.home, TMPDIR: plan.home, ADB_EMU: "0", ADB_MDNS: "0", ADB_USB: "0" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const stderr = text(server.stderr);
  await waitUntil("the adb server to start", async () => {
    if (server.exitCode !== null || server.signalCode !== null) throw new Error(`adb has ended: ${await stderr}`);
    return (await askServer(port, "host:version").catch(() => "")) !== "";
  });
  restartServer = async () => {
    server.kill("SIGKILL");
    await once(server, "exit");
    await startServer(plan, port);
    await Promise.all(devices.map((device) => device.plug()));
  };
  return port;
}

async function handle(message: Message): Promise<unknown> {
  if (message === "restart") return restartServer();
  return "action" in message ? devices[message.device]?.[message.action](message.state) : start(message);
}

process.on("message", (message) => {
  handle(message as Message).then(
    (value) => process.send?.({ value }),
    (error: unknown) => process.send?.({ error: String(error) }),
  );
});
