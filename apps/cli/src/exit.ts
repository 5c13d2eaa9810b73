import { constants } from "node:os";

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
