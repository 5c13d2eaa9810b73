import type { ChildProcess } from "node:child_process";
import { spawnProgram } from "@execenv/core/adapter";

/**
 * Starts an optional helper program in a new POSIX session, with a pipe as its stdin. Returns `undefined` if `spawn`
 * throws, as it does for ENOMEM. Node reports other failures as an `error` event, which the caller must handle.
 */
export function trySpawnDetached(
  [program, ...args]: readonly [string, ...string[]],
  env: NodeJS.ProcessEnv,
  stdout: "pipe" | "ignore",
): ChildProcess | undefined {
  try {
    return spawnProgram(program, args, { cwd: "/", env, detached: true, stdio: ["pipe", stdout, "ignore"] });
  } catch {
    return undefined;
  }
}
