import { defineEnv, type ExecutionEnv } from "@execenv/core";
import { hostImplementation } from "./implementation.ts";
import type { HostOptions } from "./options.ts";

/**
 * An env on this machine, as this process's user and with no isolation. It reads `process.env` and `process.cwd()`
 * now, and never again. Bad options throw a `ConfigError`.
 *
 * @example
 * ```ts
 * await using env = createHostEnv({ workspaceBase: "/tmp/jobs" });
 * const run = await env.exec("ls -a");
 * ```
 */
export function createHostEnv(options: HostOptions = {}): ExecutionEnv {
  return defineEnv(hostImplementation(options));
}
