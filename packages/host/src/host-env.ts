import { defineEnv, type ExecutionEnv } from "@execenv/core";
import { hostImplementation } from "./implementation.ts";
import type { HostOptions } from "./options.ts";

/**
 * Creates an env that runs on this machine, as this process's user and without isolation. It reads `process.env` and
 * `process.cwd()` once, during this call. Throws a `ConfigError` for invalid options.
 *
 * @example
 * ```ts
 * await using env = createHostEnv({ workspaceBase: "/tmp/workspaces" });
 * const run = await env.exec("ls -a");
 * ```
 */
export function createHostEnv(options: HostOptions = {}): ExecutionEnv {
  return defineEnv(hostImplementation(options));
}
