import { ExecutionError } from "@execenv/core";
import { show } from "@execenv/core/adapter";

// What the target says of a command, in the foreground or not.

/** A signal to 0, 1 or a negative number would reach far more than one command. */
export function isSafeToSignal(pid: number): boolean {
  return Number.isInteger(pid) && pid > 1;
}

/** ksh93 reports death by signal as 256 + n. */
export function exitCodeOf(status: number): number {
  return status > 256 ? status - 128 : status;
}

export function unusableFolder(cwd: string): ExecutionError {
  const message = `Cannot run a command in ${show(cwd)}: it is missing, is not a folder or may not be entered.`;
  return new ExecutionError("spawn_error", message);
}
