import type { ExecutionEnv } from "@execenv/core";
import { commonOptionsOf } from "@execenv/core/adapter";
import { createPosixEnv } from "@execenv/posix";
import { checkSshOptions, type SshOptions } from "./options.ts";

/**
 * An env on an SSH server. It reads the same configuration, keys and known hosts as `ssh`, always verifies the host
 * key, and never prompts. It connects on first use; bad options throw a `ConfigError` here, before any I/O.
 *
 * @example
 * ```ts
 * await using env = createSshEnv({ host: "build-1" });
 * const run = await env.exec("uname -a");
 * ```
 */
export function createSshEnv(options: SshOptions): ExecutionEnv {
  checkSshOptions(options);
  const checked = { ...options };
  return createPosixEnv({
    ...commonOptionsOf(checked),
    kind: "ssh",
    features: ["pty"],
    // ssh2 is slow to load, so it is imported on the first connection.
    provision: async (context) => (await import("./provision.ts")).provisionSsh(checked, context),
  });
}
