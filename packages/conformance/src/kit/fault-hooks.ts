import type { ExecutionEnv } from "@execenv/core";
import { type OptionsOf, type Rule, rules } from "@execenv/core/adapter";

export const faultRules = {
  /** Breaks this env's connection, and no other env's. The target must keep running and accept a new connection. */
  cutTransport: rules.callback as Rule<(env: ExecutionEnv) => unknown>,
  /** Stops all traffic on this env's connection without closing it. Returns a function that resumes the traffic. */
  stallTransport: rules.callback as Rule<(env: ExecutionEnv) => Promise<() => unknown> | (() => unknown)>,
  /** Removes this env's sandbox from outside. */
  loseEnvironment: rules.callback as Rule<(env: ExecutionEnv) => unknown>,
  /** Returns an empty, writable folder on the target, on a separate file system of about 1 MiB. */
  smallDisk: rules.callback as Rule<(env: ExecutionEnv) => Promise<string> | string>,
};

/** Faults that only the target's owner can inject. A case that needs a missing hook is reported as skipped. */
export interface FaultHooks extends OptionsOf<typeof faultRules> {}
