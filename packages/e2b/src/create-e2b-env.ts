import type { ExecutionEnv } from "@execenv/core";
import { commonOptionsOf } from "@execenv/core/adapter";
import { createPosixEnv } from "@execenv/posix";
import { findAccess } from "./access.ts";
import { checkE2bOptions, type E2bOptions } from "./options.ts";

/**
 * An env in an E2B sandbox: a new one from `template`, which `destroy` kills, or the one with `sandboxId`, which it
 * leaves. It connects on first use; bad options and a missing key throw a `ConfigError` here, before any I/O.
 *
 * @example
 * ```ts
 * await using env = createE2bEnv({ template: "base", network: "none" });
 * const run = await env.exec("uname -a");
 * ```
 */
export function createE2bEnv(options: E2bOptions = {}): ExecutionEnv {
  checkE2bOptions(options);
  const checked = { ...options };
  const access = findAccess(checked);
  return createPosixEnv({
    ...commonOptionsOf(checked),
    kind: "e2b",
    isolated: true,
    features: checked.sandboxId === undefined ? ["pty", "suspend"] : ["pty"],
    // The SDK is slow to load, so it is imported on the first connection.
    provision: async (context) => (await import("./provision.ts")).provisionE2b(checked, access, context),
  });
}
