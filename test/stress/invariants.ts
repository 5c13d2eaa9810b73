import assert from "node:assert/strict";
import { EnvError } from "@execenv/core";

/** Beyond every time limit that a fault can set off. */
const HANG_MS = 120_000;

/** A call under a fault ends, and if it fails, it says why. */
export async function settled(call) {
  const hang = new Promise((resolve) => setTimeout(resolve, HANG_MS, "hang").unref());
  const result = await Promise.race([call, hang]);
  assert.notEqual(result, "hang");
  if (!result.ok) assert.ok(result.error instanceof EnvError && result.error.code !== "unknown", result.error);
  return result;
}

/** A fault may also have hit channels that were idle, which only a call finds out. Each must then say so. */
export async function recovered(env, command) {
  for (let attempt = 1; attempt <= 4; attempt++) {
    const result = await settled(env.exec(command));
    if (result.ok) return result.value.stdout;
    if (!result.error.retryable) throw result.error;
  }
  throw new Error("The env has not recovered.");
}
