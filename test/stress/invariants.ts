import assert from "node:assert/strict";
import { EnvError } from "@execenv/core";

/** Beyond every time limit that a fault can set off. */
const HANG_MS = 120_000;

/** Asserts that a call made during a fault ends, and that any failure has a typed error. */
export async function settled(call) {
  const hang = new Promise((resolve) => setTimeout(resolve, HANG_MS, "hang").unref());
  const result = await Promise.race([call, hang]);
  assert.notEqual(result, "hang");
  if (!result.ok) assert.ok(result.error instanceof EnvError && result.error.code !== "unknown", result.error);
  return result;
}

/**
 * Repeats a command until it works. The fault may also have broken idle channels, and each call that hits one must
 * report that.
 */
export async function recovered(env, command) {
  for (let attempt = 1; attempt <= 4; attempt++) {
    const result = await settled(env.exec(command));
    if (result.ok) return result.value.stdout;
    if (!result.error.retryable) throw result.error;
  }
  throw new Error("The env has not recovered.");
}
