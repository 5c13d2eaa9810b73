import { randomUUID } from "node:crypto";
import type { ExecutionEnv } from "@execenv/core";

const ids = new WeakMap<ExecutionEnv, string>();

/** A name that is the same for as long as the env lives, and that no other env has. It needs no connection. */
export function envId(env: ExecutionEnv): string {
  const id = ids.get(env) ?? `execenv:${env.kind}:${randomUUID()}`;
  ids.set(env, id);
  return id;
}
