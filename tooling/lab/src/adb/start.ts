import { type BoxHandle, handleFor, stopBox } from "../boxes/box.ts";
import { LOOPBACK } from "../network/loopback.ts";
import { startAndroidBox, WRITABLE } from "./android-box.ts";
import { HostProcess } from "./host-process.ts";
import type { Started } from "./main.ts";
import type { AdbOptions, DeviceState } from "./options.ts";
import { adbProgram, installAdb } from "./programs.ts";

/** A stand-in device. Each change returns when the server has seen it. */
export interface AdbDevice {
  serial: string;
  /** Its `$HOSTNAME`. */
  name: string;
  unplug(): Promise<void>;
  /** Connects the device in this state, by default as a working device. A connected one is disconnected first. */
  plug(state?: DeviceState): Promise<void>;
  /** Holds back everything that the device sends until `resume`, as if it had left the Wi-Fi's range. */
  stall(): Promise<void>;
  resume(): Promise<void>;
}

/** A running adb server, for `createAdbEnv({ server })`. */
export interface Adb extends BoxHandle {
  /** Its address, as `ADB_SERVER_SOCKET` takes it. */
  server: string;
  port: number;
  devices: AdbDevice[];
  cwd: string;
  /** The real `adb` command, for this server or for a proxy's port. It never starts a server by itself. */
  argv(port?: number): string[];
  /** Kills the server, starts another on its port, and plugs every device in. */
  restart(): Promise<void>;
}

/** Starts a private adb server with stand-in devices. It ends with this process at the latest. */
export async function startAdb({ devices = [{}], tmpfs }: AdbOptions = {}): Promise<Adb> {
  await installAdb();
  const box = await startAndroidBox(tmpfs);
  try {
    const host = new HostProcess(box);
    const namespace = `/proc/${box.id.init.pid}/ns/mnt`;
    const settings = devices.map((options, index) => ({ ...options, name: `device${index}`, namespace }));
    const program = adbProgram();
    const { port, serials } = await host.ask<Started>({ program, home: box.id.folder, devices: settings });
    return {
      ...handleFor(box),
      server: `tcp:${LOOPBACK}:${port}`,
      port,
      devices: settings.map(({ name }, device) => ({
        serial: serials[device] ?? "",
        name,
        plug: (state) => host.ask({ device, action: "plug", state }),
        unplug: () => host.ask({ device, action: "unplug" }),
        stall: () => host.ask({ device, action: "stall" }),
        resume: () => host.ask({ device, action: "resume" }),
      })),
      cwd: WRITABLE,
      argv: (via = port) => [...program, "-L", `tcp:${LOOPBACK}:${via}`],
      restart: () => host.ask("restart"),
    };
  } catch (error) {
    await stopBox(box.id);
    throw error;
  }
}
