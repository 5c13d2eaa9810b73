import { EnvError, RemoteExecutionError } from "@execenv/core";

const REASON = "process_limit";
/** The messages of dash, mksh, BusyBox, bash and the tools for a failed fork. bash's "retry:" is not a failure yet. */
const FORK_ERROR = /: (Cannot fork|can't fork - try again|(?<!retry: )Resource temporarily unavailable)$/;

/**
 * Whether a fork failed during a request. Its status and output are then meaningless, since a step that could not start
 * looks like a test that was false. Only the end of the last error counts, since a file's name can imitate the rest.
 */
export function forkFailed(stderr: string): boolean {
  return FORK_ERROR.test(stderr.split("\n").findLast((line) => !/^(execenv: \w+)?$/.test(line)) ?? "");
}

export function processLimitError(): RemoteExecutionError {
  const message = "The target could not start a process for this call. End some of its processes, or raise its limit.";
  return new RemoteExecutionError("transport_lost", message, { reason: REASON, mayHaveRun: true });
}

export function isProcessLimit(thrown: unknown): boolean {
  return thrown instanceof EnvError && thrown.reason === REASON;
}
