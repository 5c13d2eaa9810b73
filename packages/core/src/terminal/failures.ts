import { EnvError, messageOf } from "../errors.ts";
import { printable, show } from "../show.ts";

export function noTerminal(): EnvError {
  return new EnvError("not_supported", "The target gave the command no controlling terminal. Run it without pty.");
}

export function unusableFolder(cwd: string): EnvError {
  const message = `Cannot run a command in ${show(cwd)}: it is missing, is not a folder or may not be entered.`;
  return new EnvError("spawn_error", message);
}

export function endedEarly(lastWords: string, cause: unknown): EnvError {
  const said = printable(lastWords.trim() || (cause === undefined ? "" : messageOf(cause)));
  const message = `The terminal closed before the command had started.${said ? ` It said: ${said}` : ""}`;
  return new EnvError("spawn_error", message, { cause, retryable: true });
}

export function noAnswer(limitMs: number): EnvError {
  const advice = "Check that no rc file waits for input in a terminal, or raise connectTimeoutMs.";
  const message = `The terminal's shell did not answer within ${limitMs} ms. ${advice}`;
  return new EnvError("connect_failed", message, { reason: "timeout" });
}

export function terminalLost(cause: unknown): EnvError {
  const detail = cause === undefined ? "" : ` (${printable(messageOf(cause))})`;
  const message = `The terminal was lost${detail}, so the command's result is not known. The next call reconnects.`;
  return new EnvError("transport_lost", message, { cause, mayHaveRun: true });
}
