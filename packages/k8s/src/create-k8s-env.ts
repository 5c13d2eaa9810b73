import type { ExecutionEnv } from "@execenv/core";
import { commonOptionsOf } from "@execenv/core/adapter";
import { createPosixEnv } from "@execenv/posix";
import { checkK8sOptions, type K8sOptions } from "./options.ts";

/**
 * An env in a Kubernetes pod: a new one from `image`, which `destroy` deletes, or an existing `pod`, which it leaves.
 * It connects on first use; bad options throw a `ConfigError` here, before any I/O.
 *
 * @example
 * ```ts
 * await using env = createK8sEnv({ image: "node:22", resources: { memory: "2Gi" } });
 * const run = await env.exec("node --version");
 * ```
 */
export function createK8sEnv(options: K8sOptions): ExecutionEnv {
  checkK8sOptions(options);
  const checked = { ...options };
  return createPosixEnv({
    ...commonOptionsOf(checked),
    kind: "k8s",
    features: ["pty"],
    isolated: true,
    // The SDK is slow to load, so it is imported on the first connection.
    provision: async (context) => (await import("./provision.ts")).provisionK8s(checked, context),
  });
}
