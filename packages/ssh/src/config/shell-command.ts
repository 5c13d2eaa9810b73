import { type ChildProcess, type IOType, spawn } from "node:child_process";
import { isAbsolute } from "node:path";
import { spawnProgram } from "@execenv/core/adapter";

const KILL_AFTER_MS = 1000;
const WINDOWS = process.platform === "win32";

/**
 * Starts a `ProxyCommand` or `Match exec` command in the user's shell, as `ssh` does. The command runs in a new POSIX
 * session, so that it cannot prompt on the client's terminal, and so that Ctrl-C does not close the SSH connection
 * before the remote commands have been killed through it.
 */
export function startShellCommand(command: string, stdio: IOType): ChildProcess {
  if (WINDOWS) return spawn(command, { shell: true, stdio, windowsHide: true });
  const { SHELL = "" } = process.env;
  const shell = isAbsolute(SHELL) && !/\/(nologin|false)$/.test(SHELL) ? SHELL : "/bin/sh";
  return spawnProgram(shell, ["-c", command], { stdio: [stdio, stdio, stdio], detached: true });
}

/** Kills the command's process group, if its shell still runs. Node does not stay alive to finish this. */
export function stopShellCommand(child: ChildProcess): void {
  for (const stream of child.stdio) stream?.destroy();
  child.unref();
  signalGroup(child, "SIGTERM");
  setTimeout(signalGroup, KILL_AFTER_MS, child, "SIGKILL").unref();
}

function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  // Once the child has been reaped, its pid may belong to another process.
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  try {
    process.kill(WINDOWS ? child.pid : -child.pid, signal);
  } catch {
    // The process group no longer exists.
  }
}
