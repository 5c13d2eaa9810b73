/** The state that a device reports when the adb server connects to it. */
export type DeviceState = "device" | "unauthorized" | "offline" | "recovery" | "sideload";

/** One stand-in device. */
export interface AdbDeviceOptions {
  /** `"device"` by default. */
  state?: DeviceState;
  /** False for Android 6 and older. */
  shellV2?: boolean;
  /** `"permissive"` lets the shell user make FIFOs and hard links. `"enforcing"` by default, as on every phone. */
  selinux?: "enforcing" | "permissive";
}

/** The devices and file systems of a private adb server. */
export interface AdbOptions {
  /** Each is plugged in at the start. They share one file system, and differ in `$HOSTNAME`. One by default. */
  devices?: readonly AdbDeviceOptions[];
  /** Mount options by absolute path, such as `{ "/mnt/small": "size=1m" }`. */
  tmpfs?: Readonly<Record<string, string>>;
}
