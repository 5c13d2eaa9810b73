import type { ExecutionEnv } from "@execenv/core";
import { commonOptionsOf } from "@execenv/core/adapter";
import { createPosixEnv } from "@execenv/posix";
import { checkDockerOptions, type DockerOptions } from "./options.ts";

/**
 * An env in a Docker container: a new one from `image`, which `destroy` removes, or an existing `container`, which it
 * leaves running. It finds the daemon as the `docker` command does. It connects on first use; bad options throw a
 * `ConfigError` here, before any I/O.
 *
 * @example
 * ```ts
 * await using env = createDockerEnv({ image: "node:22", network: "none" });
 * const run = await env.exec("node --version");
 * ```
 */
export function createDockerEnv(options: DockerOptions): ExecutionEnv {
  checkDockerOptions(options);
  const checked = { ...options };
  return createPosixEnv({
    ...commonOptionsOf(checked),
    kind: "docker",
    isolated: true,
    features: checked.container === undefined ? ["pty", "suspend"] : ["pty"],
    // dockerode is slow to load, so it is imported on the first connection.
    provision: async (context) => (await import("./provision.ts")).provisionDocker(checked, context),
  });
}
