import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure } from "@execenv/core/adapter";
import { asSentence, describeNetworkError, permanentFailure } from "@execenv/core/internal";

export function unreachable(server: string, cause: unknown): RemoteExecutionError {
  const code = errorCode(cause);
  const why = describeNetworkError(cause);
  if (/CERT|SIGNATURE|ERR_OSSL|EPROTO/.test(code)) {
    const message = `No secure connection to the cluster at ${server}: ${why}. Check the certificates in the kubeconfig.`;
    return failure("auth_failed", message, { reason: "tls", cause });
  }
  const message = `Cannot reach the cluster at ${server}: ${why}. Check that it runs, and the kubeconfig's context.`;
  return failure("connect_failed", message, { reason: "no_cluster", cause });
}

export function notKubernetes(server: string): RemoteExecutionError {
  return permanentFailure("no_cluster", `${server} is not a Kubernetes API server. Check the kubeconfig's server.`);
}

/** A reason that the cluster gave, as a sentence that ends in a full stop. */
export function reasonSentence(text: string | undefined): string {
  return asSentence(text?.trim() || "It gave no reason");
}
