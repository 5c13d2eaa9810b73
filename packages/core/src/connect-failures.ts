import { type ErrorDetails, RemoteExecutionError } from "./errors.ts";
import { printable } from "./show.ts";

/** An adapter's error. Its message is made printable, since most hold text from a server or a file. */
export function failure(code: string, message: string, details?: ErrorDetails): RemoteExecutionError {
  return new RemoteExecutionError(code, printable(message), details);
}

/** A failure to connect that trying again does not mend. */
export function permanentFailure(reason: string, message: string, cause?: unknown): RemoteExecutionError {
  return failure("connect_failed", message, { reason, retryable: false, cause });
}

/** A failure to connect that may pass. */
export function temporaryFailure(reason: string, message: string, cause?: unknown): RemoteExecutionError {
  return failure("connect_failed", message, { reason, retryable: true, cause });
}

/** The `code` of a system error, or "". */
export function errorCode(error: unknown): string {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : "";
}
