import { EnvError, messageOf } from "../errors.ts";
import { printable, show } from "../show.ts";

export function noTerminal(): EnvError {
  return new EnvError("not_supported", "The target gave the command no controlling terminal. Run it without pty.");
}

export function unusableFolder(cwd: string): EnvError {
  const message = `Cannot run a command in ${show(cwd)}: not found, not a directory, or permission denied.`;
  return new EnvError("spawn_error", message);
}

export function endedEarly(startupOutput: string, cause: unknown): EnvError {
  const output = printable(startupOutput.trim() || (cause === undefined ? "" : messageOf(cause)));
  const message = `The terminal closed before the command had started.${output ? ` It printed: ${output}` : ""}`;
  return new EnvError("spawn_error", message, { cause, retryable: true });
}

export function startTimedOut(limitMs: number): EnvError {
  const advice = "Check that no rc file waits for input in a terminal, or raise connectTimeoutMs.";
  const message = `The terminal's shell timed out: it did not answer within ${limitMs} ms. ${advice}`;
  return new EnvError("connect_failed", message, { reason: "timeout" });
}

export function terminalLost(cause: unknown): EnvError {
  const detail = cause === undefined ? "" : ` (${printable(messageOf(cause))})`;
  const message = `The terminal was lost${detail}, so the command's result is not known. The next call reconnects.`;
  return new EnvError("transport_lost", message, { cause, mayHaveRun: true });
}
