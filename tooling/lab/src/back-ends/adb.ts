import { WRITABLE } from "../adb/android-box.ts";
import { SYSTEM_CALLS } from "../adb/device/launch.ts";
import { installAdb } from "../adb/programs.ts";
import { startAdb } from "../adb/start.ts";
import { variablesOf } from "../state/records.ts";
import type { BackEnd } from "./back-end.ts";

/** The adb server that is up, and its one device. */
export interface LabAdb {
  /** Its address, as `ADB_SERVER_SOCKET` takes it. */
  server: string;
  port: number;
  serial: string;
  cwd: string;
}

export const adb: BackEnd = {
  lanes: ["adb"],
  obstacle: () => (SYSTEM_CALLS[process.arch] ? undefined : "The lab's adb device needs an x64 or arm64 machine."),
  install: installAdb,
  async start(onBox) {
    const { server, cwd, devices, box } = await startAdb();
    onBox(box);
    const serial = devices[0]?.serial ?? "";
    return {
      lanes: { adb: { type: "adb", options: { server, serial, cwd } } },
      variables: { ADB_SERVER_SOCKET: server, ANDROID_SERIAL: serial },
    };
  },
};

/** A test must first call `needs(context, "adb")`. */
export function labAdb(): LabAdb {
  const variable = variablesOf("adb");
  const server = variable("ADB_SERVER_SOCKET");
  return { server, port: Number(server.split(":").at(-1)), serial: variable("ANDROID_SERIAL"), cwd: WRITABLE };
}
