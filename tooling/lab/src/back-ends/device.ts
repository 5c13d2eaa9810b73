import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { accessMounts } from "../boxes/access-mounts.ts";
import { type Box, startBox, stopBox } from "../boxes/box.ts";
import { INSIDE } from "../boxes/daemon-box.ts";
import { restartInBox } from "../boxes/restart.ts";
import { layOutControl, writeInto } from "../boxes/root-tree.ts";
import { checkout, shellScript } from "../folders.ts";
import { withFreePort } from "../network/loopback.ts";
import { install } from "../programs/install.ts";
import { variablesOf } from "../state/records.ts";
import type { BackEnd, LabLane } from "./back-end.ts";

/** The hub that is up, and its one device. */
export interface LabHub {
  url: string;
  port: number;
  /** The hub's admin token. */
  token: string;
  deviceId: string;
  /** A folder of the device that holds 1 MiB. */
  smallDisk: string;
}

/** A hub and a device that only one test uses. */
interface PrivateDevice extends LabLane {
  /** Kills the hub or the executor, and starts it again. */
  restart(program: "hub" | "executor"): Promise<void>;
  stop(): Promise<void>;
}

export const device: BackEnd = {
  lanes: ["device"],
  install,
  async start(onBox) {
    const { box, options } = await boot();
    onBox(box);
    const { hub, token, deviceId } = options;
    return {
      lanes: { device: { type: "device", options } },
      variables: { EXECENV_HUB_URL: hub, EXECENV_HUB_TOKEN: token, LAB_DEVICE_ID: deviceId },
    };
  },
};

/** Starts a private hub and device, and gives their lane. They end with this process at the latest. */
export async function startDevice(): Promise<PrivateDevice> {
  const { box, options } = await boot();
  return { type: "device", options, restart: (program) => restartInBox(box.id, program), stop: () => stopBox(box.id) };
}

async function boot(): Promise<{ box: Box; options: Record<"hub" | "token" | "deviceId" | "cwd", string> }> {
  const token = randomBytes(32).toString("hex");
  const box = await withFreePort((port) =>
    startBox("device", (folder) => {
      layOutControl(folder);
      writeInto(folder, "token", token);
      const command = [process.execPath, join(checkout, "apps/cli/bin/execenv.js")];
      return { init: ["bash", shellScript("device"), `${port}`, ...accessMounts(folder), "--", ...command] };
    }),
  );
  const [hub = "", deviceId = ""] = readFileSync(join(box.id.folder, "device"), "utf8").split("\n");
  return { box, options: { hub, token, deviceId, cwd: `${INSIDE}/workspace` } };
}

/** A test must first call `needs(context, "device")`. */
export function labHub(): LabHub {
  const variable = variablesOf("device");
  const url = variable("EXECENV_HUB_URL");
  const [token, deviceId] = [variable("EXECENV_HUB_TOKEN"), variable("LAB_DEVICE_ID")];
  return { url, port: Number(new URL(url).port), token, deviceId, smallDisk: `${INSIDE}/small` };
}
