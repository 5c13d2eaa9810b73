import { type ChildProcess, type IOType, spawn } from "node:child_process";
import { isAbsolute } from "node:path";
import { spawnProgram } from "@execenv/core/adapter";

const KILL_AFTER_MS = 1000;
const WINDOWS = process.platform === "win32";

/**
 * Starts a command of the configuration in the user's shell, as `ssh` does. It gets a session of its own, so that it
 * cannot prompt on the program's terminal, and Ctrl-C does not cut the link that a remote kill needs.
 */
export function startShellCommand(command: string, stdio: IOType): ChildProcess {
  if (WINDOWS) return spawn(command, { shell: true, stdio, windowsHide: true });
  const { SHELL = "" } = process.env;
  const shell = isAbsolute(SHELL) && !/\/(nologin|false)$/.test(SHELL) ? SHELL : "/bin/sh";
  return spawnProgram(shell, ["-c", command], { stdio: [stdio, stdio, stdio], detached: true });
}

/** Ends the command and its children. The event loop waits for none of them. */
export function stopShellCommand(child: ChildProcess): void {
  for (const stream of child.stdio) stream?.destroy();
  child.unref();
  signalGroup(child, "SIGTERM");
  setTimeout(signalGroup, KILL_AFTER_MS, child, "SIGKILL").unref();
}

function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  // Once the child has been reaped, its id may be another's.
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  try {
    process.kill(WINDOWS ? child.pid : -child.pid, signal);
  } catch {
    // It has ended meanwhile.
  }
}
