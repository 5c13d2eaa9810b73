import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, messageOf } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";

export function unreachable(server: string, cause: unknown): RemoteExecutionError {
  const code = errorCode(cause);
  // If a host name has several addresses and all fail, Node's error has a code and an empty message.
  const why = messageOf(cause) || code;
  if (/CERT|SIGNATURE|ERR_OSSL|EPROTO/.test(code)) {
    const message = `No secure connection to the cluster at ${server}: ${why}. Check the certificates in the kubeconfig.`;
    return failure("auth_failed", message, { reason: "tls", cause });
  }
  const message = `Cannot reach the cluster at ${server}: ${why}. Check that it runs, and the kubeconfig's context.`;
  return failure("connect_failed", message, { reason: "no_cluster", cause });
}

export function notKubernetes(server: string): RemoteExecutionError {
  return permanentFailure("no_cluster", `${server} does not answer as Kubernetes does. Check the kubeconfig's server.`);
}

/** Makes text from the cluster end in exactly one full stop, so that more sentences can follow it. */
export function reasonSentence(text: string | undefined): string {
  return `${text?.trim().replace(/\.$/, "") || "It gave no reason"}.`;
}
