import { closeSync } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { statDescriptor } from "./descriptors.ts";

/** execenv's own exit codes. 124 and 125 mean the same as in the programs `timeout` and `env`. */
export const EXIT = { caseFailed: 1, timeout: 124, ownFailure: 125 } as const;

/** Thrown to exit without a message, with the exit code of a process that the signal has killed. */
export class Interruption extends Error {
  readonly exitCode: number;

  constructor(signal: NodeJS.Signals) {
    super(`Interrupted by ${signal}.`);
    this.exitCode = 128 + constants.signals[signal];
  }
}

/** An error that means lost work. It is printed even if a signal or another error has already stopped the run. */
export class DataLossError extends Error {}

/** Ends the process with this code, even if its terminal is gone. */
export function exitNow(exitCode: number): never {
  // At exit, Node resets the modes of each open terminal, and crashes if the terminal has hung up. So close those.
  for (const fd of [0, 1, 2]) if (statDescriptor(fd).isCharacterDevice() && !isatty(fd)) closeSync(fd);
  process.exit(exitCode);
}

/** Calls `stop` on SIGINT, SIGTERM and SIGHUP. A second signal does not force an exit: npm delivers Ctrl-C twice. */
export function onInterruption(stop: (reason: Interruption) => void): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(signal, () => stop(new Interruption(signal)));
}
