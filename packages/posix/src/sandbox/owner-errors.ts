import type { RemoteExecutionError } from "@execenv/core";
import { failure } from "@execenv/core/adapter";

/** Refuses a resume, since the new owner's `destroy` would remove the sandbox under the one that it has. */
export function sandboxInUse(sandbox: string, evidence: string): RemoteExecutionError {
  const remedy = "Have its owner suspend it, or attach to it. To take it over all the same, pause it and resume again.";
  const message = `The ${sandbox} cannot be resumed, since it is awake and ${evidence}. ${remedy}`;
  return failure("connect_failed", message, { reason: "in_use", retryable: true });
}

/** Tells a former owner that another env has resumed its sandbox. */
export function sandboxTakenOver(sandbox: string): RemoteExecutionError {
  const message = `Another env has resumed the ${sandbox} and owns it. Use that env, or create a new one.`;
  return failure("environment_lost", message, { reason: "taken_over" });
}
