import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openingMounts } from "../as-user.ts";
import { type Box, startBox, stopBox } from "../box.ts";
import { checkout, shellScript } from "../folders.ts";
import { install } from "../install.ts";
import { variablesOf } from "../records.ts";
import { layOutControl, writeInto } from "../root-tree.ts";
import type { BackEnd, LabLane } from "./back-end.ts";

/** The hub that is up, and its one device. */
export interface LabHub {
  url: string;
  port: number;
  /** The admin's. */
  token: string;
  deviceId: string;
  /** A folder of the device that holds 1 MiB. */
  smallDisk: string;
}

const INSIDE = "/run/lab";

export const device: BackEnd = {
  lanes: ["device"],
  onDemand: true,
  install,
  async start(own) {
    const { box, options } = await boot();
    own(box);
    const { hub, token, deviceId } = options;
    return {
      lanes: { device: { type: "device", options } },
      variables: { EXECENV_HUB_URL: hub, EXECENV_HUB_TOKEN: token, LAB_DEVICE_ID: deviceId },
    };
  },
};

/** Starts a private hub and device, and gives their lane. They end with this process at the latest. */
export async function startDevice(): Promise<LabLane & { stop(): Promise<void> }> {
  const { box, options } = await boot();
  return { type: "device", options, stop: () => stopBox(box.id) };
}

async function boot(): Promise<{ box: Box; options: Record<"hub" | "token" | "deviceId" | "cwd", string> }> {
  const token = randomBytes(32).toString("hex");
  const box = await startBox("device", (folder) => {
    layOutControl(folder);
    writeInto(folder, "token", token);
    const command = [process.execPath, join(checkout, "apps/cli/bin/execenv.js")];
    return { init: ["bash", shellScript("device"), ...openingMounts(folder), "--", ...command] };
  });
  const [hub = "", deviceId = ""] = readFileSync(join(box.id.folder, "device"), "utf8").split("\n");
  return { box, options: { hub, token, deviceId, cwd: `${INSIDE}/workspace` } };
}

/** Needs `unavailable("device")`. */
export function labHub(): LabHub {
  const variable = variablesOf("device");
  const url = variable("EXECENV_HUB_URL");
  const [token, deviceId] = [variable("EXECENV_HUB_TOKEN"), variable("LAB_DEVICE_ID")];
  return { url, port: Number(new URL(url).port), token, deviceId, smallDisk: `${INSIDE}/small` };
}
