import { type ErrorDetails, RemoteExecutionError } from "@execenv/core";
import { messageOf, printable } from "@execenv/core/adapter";

/** Every message passes here, since most hold text from the cluster or a file. */
export function failure(code: string, message: string, details?: ErrorDetails): RemoteExecutionError {
  return new RemoteExecutionError(code, printable(message), details);
}

/** A failure to connect that trying again does not mend. */
export function lasting(reason: string, message: string): RemoteExecutionError {
  return failure("connect_failed", message, { reason, retryable: false });
}

/** A failure to connect that may pass. */
export function passing(reason: string, message: string): RemoteExecutionError {
  return failure("connect_failed", message, { reason, retryable: true });
}

export function unreachable(server: string, cause: unknown): RemoteExecutionError {
  const code = errorCode(cause);
  // Where a name has several addresses, Node's error has a code and no message.
  const why = messageOf(cause) || code;
  if (/CERT|SIGNATURE|ERR_OSSL|EPROTO/.test(code)) {
    const message = `No secure connection to the cluster at ${server}: ${why}. Check the certificates in the kubeconfig.`;
    return failure("auth_failed", message, { reason: "tls", cause });
  }
  const message = `Cannot reach the cluster at ${server}: ${why}. Check that it runs, and the kubeconfig's context.`;
  return failure("connect_failed", message, { reason: "no_cluster", cause });
}

/** The `code` of a system error, or "". */
export function errorCode(error: unknown): string {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : "";
}

/** Text from the cluster, which may or may not end in a full stop, as a sentence. */
export function sentence(text: string | undefined): string {
  return `${text?.trim().replace(/\.$/, "") || "It gave no reason"}.`;
}
