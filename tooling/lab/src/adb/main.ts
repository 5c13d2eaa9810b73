// Runs among a box's processes, so that it ends with them: the real adb server, and the devices that are plugged into it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { withFreePort } from "../network/loopback.ts";
import { waitUntil } from "../system/wait.ts";
import { askServer } from "./ask-server.ts";
import { Device } from "./device/device.ts";
import type { DeviceSettings } from "./device/launch.ts";
import type { DeviceState } from "./options.ts";

/** The first message. */
interface Start {
  program: string[];
  home: string;
  devices: DeviceSettings[];
}

/** Its answer. */
export interface Started {
  port: number;
  serials: string[];
}

/** Each later message. */
interface Change {
  device: number;
  action: "plug" | "unplug" | "stall" | "resume";
  state?: DeviceState | undefined;
}

/** Any message. */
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
  // Without a host it listens on loopback alone. Without these variables it would look for devices by itself.
  const server = spawn(program, [...args, "-L", `tcp:${port}`, "server", "nodaemon"], {
    env: { HOME: plan.home, TMPDIR: plan.home, ADB_EMU: "0", ADB_MDNS: "0", ADB_USB: "0" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const said = text(server.stderr);
  await waitUntil("the adb server to start", async () => {
    if (server.exitCode !== null || server.signalCode !== null) throw new Error(`adb has ended: ${await said}`);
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
