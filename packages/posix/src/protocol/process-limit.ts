import { EnvError, RemoteExecutionError } from "@execenv/core";

const REASON = "process_limit";
/** How dash, mksh, BusyBox, bash and the tools word a fork that has failed. After a "retry", bash's may yet succeed. */
const WORDING = /: (Cannot fork|can't fork - try again|(?<!retry: )Resource temporarily unavailable)$/;

/**
 * Whether a request lacked a process. Its status and output then mean nothing, since a step that could not start looks
 * like one that said no. Only the end of the last complaint is believed, since a file's name can forge any other.
 */
export function lackedProcess(stderr: string): boolean {
  return WORDING.test(stderr.split("\n").findLast((line) => !/^(execenv: \w+)?$/.test(line)) ?? "");
}

export function processLimit(): RemoteExecutionError {
  const message = "The target could not start a process for this call. End some of its processes, or raise its limit.";
  return new RemoteExecutionError("transport_lost", message, { reason: REASON, mayHaveRun: true });
}

export function isProcessLimit(thrown: unknown): boolean {
  return thrown instanceof EnvError && thrown.reason === REASON;
}
