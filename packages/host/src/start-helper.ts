import type { ChildProcess } from "node:child_process";
import { spawnProgram } from "@execenv/core/adapter";

/**
 * Starts a program that calls can do without, in a session of its own and with a pipe as its stdin. Node reports some
 * failures as an `error` event and throws others, such as ENOMEM. For those, this gives `undefined`.
 */
export function startHelper(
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
