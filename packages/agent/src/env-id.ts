import { randomUUID } from "node:crypto";
import type { ExecutionEnv } from "@execenv/core";

const ids = new WeakMap<ExecutionEnv, string>();

/** A unique ID that stays the same for the env's lifetime. The env need not be connected. */
export function envId(env: ExecutionEnv): string {
  const id = ids.get(env) ?? `execenv:${env.kind}:${randomUUID()}`;
  ids.set(env, id);
  return id;
}
