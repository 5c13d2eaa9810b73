import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, messageOf } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";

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

export function notKubernetes(server: string): RemoteExecutionError {
  return permanentFailure("no_cluster", `${server} does not answer as Kubernetes does. Check the kubeconfig's server.`);
}

/** Text from the cluster, which may or may not end in a full stop, as a sentence. */
export function sentence(text: string | undefined): string {
  return `${text?.trim().replace(/\.$/, "") || "It gave no reason"}.`;
}
