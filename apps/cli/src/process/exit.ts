import { closeSync } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { describeDescriptor } from "./descriptors.ts";

/** The exit codes that are our own. The last two are those of `timeout` and `env`. */
export const EXIT = { caseFailed: 1, timeout: 124, ownFailure: 125 } as const;

/** Ends the run without a message, with the exit code of a program that the signal has killed. */
export class Interruption extends Error {
  readonly exitCode: number;

  constructor(signal: NodeJS.Signals) {
    super(`Interrupted by ${signal}.`);
    this.exitCode = 128 + constants.signals[signal];
  }
}

/** A failure that costs the user work. It is reported even if the run was already ending for another reason. */
export class Loss extends Error {}

/** Ends the process with this code, even if its terminal is gone. */
export function exitNow(exitCode: number): never {
  // At exit Node restores each terminal that is still open, and crashes on one that has hung up.
  for (const fd of [0, 1, 2]) if (describeDescriptor(fd).isCharacterDevice() && !isatty(fd)) closeSync(fd);
  process.exit(exitCode);
}
