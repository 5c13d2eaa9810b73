import { type ChildProcess, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { SETSID } from "../../boxes/system-calls.ts";
import { SHELL_USER, WRITABLE } from "../android-box.ts";
import type { AdbDeviceOptions } from "../options.ts";

const ENTER = fileURLToPath(new URL("../../../shell/enter-android.pl", import.meta.url));

/** System call numbers for `enter-android.pl`, by processor. The `denied` calls create a FIFO or a hard link. */
export const SYSTEM_CALLS: Partial<Record<string, { setns: number; prctl: number; denied: number[] }>> = {
  x64: { setns: 308, prctl: 157, denied: [86, 133, 259, 265] },
  arm64: { setns: 268, prctl: 167, denied: [33, 37] },
};

const FROM_INIT = {
  PATH: "/product/bin:/apex/com.android.runtime/bin:/system_ext/bin:/system/bin:/system/xbin:/vendor/bin",
  ANDROID_DATA: "/data",
  ANDROID_ROOT: "/system",
};
const FROM_ADBD = { HOME: "/", LOGNAME: "shell", SHELL: "/bin/sh", TMPDIR: WRITABLE, USER: "shell" };

export interface DeviceSettings extends AdbDeviceOptions {
  name: string;
  /** The file that names the mount namespace of the device's box. */
  namespace: string;
}

/**
 * Starts the device's shell in a new POSIX session. The child's `stdout` is a socket that is also its stdin. With a
 * terminal, the child relays the terminal, and reads new sizes from descriptor 3.
 */
export function launch(
  { name, namespace, selinux }: DeviceSettings,
  command: string,
  term: string,
  terminal: boolean,
): ChildProcess {
  const { setns, prctl, denied = [] } = SYSTEM_CALLS[process.arch] ?? {};
  const user = [SHELL_USER.id, Object.values(SHELL_USER.groups).join(" ")];
  const calls = [setns, prctl, selinux === "permissive" ? "" : denied.join(" "), terminal ? SETSID : ""];
  const shell = ["/system/bin/sh", ...(command === "" ? ["-"] : ["-c", command])];
  return spawn("/usr/bin/perl", [ENTER, namespace, ...user, ...calls, ...shell].map(String), {
    env: { ...FROM_INIT, ...FROM_ADBD, HOSTNAME: name, TERM: term },
    stdio: ["ignore", "pipe", "pipe", terminal ? "pipe" : "ignore"],
    detached: true,
  });
}
