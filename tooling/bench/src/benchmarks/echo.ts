import { deepEqual } from "node:assert/strict";
import { type Command, type ExecutionEnv, unwrap } from "@execenv/core";
import { type Trial, trial } from "../compare.ts";

/** The command of every `exec` benchmark: next to no work, but output that proves it ran. */
export const ECHO = "echo ok";

export function checkEcho({
  exitCode,
  stdout,
  stderr,
}: {
  exitCode?: unknown;
  stdout: unknown;
  stderr: unknown;
}): void {
  deepEqual({ exitCode, stdout, stderr }, { exitCode: 0, stdout: "ok\n", stderr: "" });
}

export function echoTrial(env: ExecutionEnv, command: Command = ECHO): Trial {
  return trial(async () => unwrap(await env.exec(command)), checkEcho);
}
