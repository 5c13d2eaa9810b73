import type { ExecutionEnv } from "@execenv/core";
import { checkOptions, commonOptionsOf } from "@execenv/core/adapter";
import { createPosixEnv } from "@execenv/posix";
import { type AdbOptions, adbOptionRules } from "./options.ts";

/**
 * An env on an Android device, through an adb server that is already running. It finds the server and the device as
 * the `adb` command does. It connects on first use; bad options throw a `ConfigError` here, before any I/O.
 *
 * @example
 * ```ts
 * await using env = createAdbEnv({ serial: "emulator-5554" });
 * const run = await env.exec("getprop ro.build.version.release");
 * ```
 */
export function createAdbEnv(options: AdbOptions = {}): ExecutionEnv {
  checkOptions("createAdbEnv", options, adbOptionRules);
  const checked = { ...options };
  return createPosixEnv({
    ...commonOptionsOf(checked),
    kind: "adb",
    features: ["pty"],
    // The adb client library is imported on the first connection.
    provision: async (context) => (await import("./provision.ts")).provisionAdb(checked, context),
  });
}
