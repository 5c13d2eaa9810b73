import { type ErrorDetails, RemoteExecutionError } from "./errors.ts";
import { printable } from "./show.ts";

/** Creates an adapter's error. Control characters in the message are escaped, since it often quotes a server or a file. */
export function failure(code: string, message: string, details?: ErrorDetails): RemoteExecutionError {
  return new RemoteExecutionError(code, printable(message), details);
}

/** A `connect_failed` error that is not `retryable`. */
export function permanentFailure(reason: string, message: string, cause?: unknown): RemoteExecutionError {
  return failure("connect_failed", message, { reason, retryable: false, cause });
}

/** A `connect_failed` error that is `retryable`. */
export function temporaryFailure(reason: string, message: string, cause?: unknown): RemoteExecutionError {
  return failure("connect_failed", message, { reason, retryable: true, cause });
}

/** The `code` of a system error, or "". */
export function errorCode(error: unknown): string {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : "";
}
