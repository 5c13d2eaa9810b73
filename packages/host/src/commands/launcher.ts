import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { spawnProgram } from "@execenv/core/adapter";
import type { LauncherKind } from "./plan.ts";

/** Where launcher.sh keeps each of a command's pipes. */
export const DESCRIPTORS = { stdin: 3, stdout: 4, stderr: 5, text: 6 } as const;
export type PipeName = keyof typeof DESCRIPTORS;

/** A shell in a session of its own, which waits to become one command. */
export interface Launcher {
  /** Also the id of the command's group and session. */
  readonly pid: number;
  /** Its start time, where /proc tells. */
  readonly start: number | undefined;
  /** Our end of a pipe. It must be taken before `run`, and the taker closes it. */
  takePipe(name: PipeName): Promise<Socket>;
  /** Sends the request, and gives the launcher's answer. On any answer but `started`, the command has not run. */
  run(request: Buffer): Promise<string | undefined>;
  /** The status of a command that has started, or `undefined` if it cannot be known. */
  exitCode(): Promise<number | undefined>;
  /** Stops hearing from it, and lets Node exit. */
  discard(): void;
}

/** Starts a shell of ours in a new session, with sockets on stdin, stdout and `extraSockets` descriptors from 3. */
export async function spawnShell(
  [program, ...args]: readonly [string, ...string[]],
  { variables }: LauncherKind,
  extraSockets: number = 0,
): Promise<ChildProcess> {
  const child = spawnProgram(program, args, {
    cwd: "/",
    // A copy, since Node adds its own variables for coverage.
    env: { ...variables },
    detached: true,
    stdio: ["pipe", "pipe", "ignore", ...Array<"pipe">(extraSockets).fill("pipe")],
  });
  await once(child, "spawn");
  // A socket that fails also closes, and that is what its users wait for.
  for (const socket of child.stdio) socket?.on("error", () => {});
  return child;
}
