import { deepEqual } from "node:assert/strict";
import type { CommandResult } from "../lanes/client.ts";

/** The command of every `exec` benchmark: next to no work, but output that proves it ran. */
export const ECHO = "echo ok";

export function checkEcho({ exitCode, stdout, stderr }: CommandResult): void {
  deepEqual({ exitCode, stdout, stderr }, { exitCode: 0, stdout: "ok\n", stderr: "" });
}
