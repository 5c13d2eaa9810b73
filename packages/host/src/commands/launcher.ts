import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { spawnProgram } from "@execenv/core/adapter";
import type { LauncherKind } from "./plan.ts";

/** The file descriptor on which launcher.sh holds each of a command's pipes. */
export const DESCRIPTORS = { stdin: 3, stdout: 4, stderr: 5, text: 6 } as const;
type PipeName = keyof typeof DESCRIPTORS;

/** A shell in a new POSIX session that waits for one request, and then execs the requested command. */
export interface Launcher {
  /** Also the id of the command's process group and POSIX session. */
  readonly pid: number;
  /** The process's start time from /proc, or `undefined` without /proc. */
  readonly startTime: number | undefined;
  /** Opens Node's end of one of the command's pipes. Call it before `run`. The caller must close the socket. */
  takePipe(name: PipeName): Promise<Socket>;
  /** Sends the request and returns the launcher's response. Unless that is `started`, the command has not run. */
  run(request: Buffer): Promise<string | undefined>;
  /** Waits for the started command's exit code. Returns `undefined` if the keeper died before reporting it. */
  exitCode(): Promise<number | undefined>;
  /** Closes the connection to the launcher, so that it no longer keeps Node's event loop alive. */
  discard(): void;
}

/** Starts a shell in a new POSIX session, with sockets on stdin, stdout and `extraSockets` descriptors from 3 up. */
export async function spawnShell(
  [program, ...args]: readonly [string, ...string[]],
  { variables }: LauncherKind,
  extraSockets: number = 0,
): Promise<ChildProcess> {
  const child = spawnProgram(program, args, {
    cwd: "/",
    // Copied, because Node adds NODE_V8_COVERAGE to the object that it is given.
    env: { ...variables },
    detached: true,
    stdio: ["pipe", "pipe", "ignore", ...Array<"pipe">(extraSockets).fill("pipe")],
  });
  await once(child, "spawn");
  // Errors can be ignored: a failed socket also emits "close", which callers handle.
  for (const socket of child.stdio) socket?.on("error", () => {});
  return child;
}
