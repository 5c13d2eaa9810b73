import type { IncomingMessage } from "node:http";
import { EnvError, type RemoteExecutionError } from "@execenv/core";
import { failure } from "@execenv/core/adapter";
import type { V1Status } from "@kubernetes/client-node";
import { sentence } from "../errors.ts";
import { parseStatus } from "./answers.ts";
import { rbacAdvice } from "./rbac-advice.ts";

const MAX_BODY_LENGTH = 64 * 1024;
const MAX_SHOWN_LENGTH = 2000;

/** An answer of the API server that is no success. It is the `cause` of our error. */
class Refusal extends Error {
  override readonly name: string = "Refusal";
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(`HTTP ${statusCode}: ${message}`);
    this.statusCode = statusCode;
  }
}

/** The HTTP status behind an error, if the server gave one. */
export function statusCodeOf(error: unknown): number | undefined {
  return error instanceof EnvError && error.cause instanceof Refusal ? error.cause.statusCode : undefined;
}

/** Whether the cluster has said that there is no such object. */
export function isAbsence(error: unknown): boolean {
  return statusCodeOf(error) === 404 && (error as EnvError).reason !== "no_cluster";
}

/** Turns an answer into our error. `action` completes "Could not …". `token` is hidden, should a gateway repeat it. */
export async function readRefusal(
  response: IncomingMessage,
  action: string,
  token: string,
): Promise<RemoteExecutionError> {
  let body = "";
  for await (const text of response.setEncoding("utf8")) {
    body += text;
    if (body.length > MAX_BODY_LENGTH) break;
  }
  if (token) body = body.replaceAll(token, "[token]");
  const status = parseStatus(body) ?? {};
  const statusCode = response.statusCode ?? 0;
  const said = (status.message ?? (body.trim() || response.statusMessage) ?? "").slice(0, MAX_SHOWN_LENGTH);
  const cause = new Refusal(statusCode, said);
  const { code = "connect_failed", advice = "", ...details } = classify(statusCode, said, status);
  return failure(code, `Could not ${action} (HTTP ${statusCode}): ${sentence(said)} ${advice}`.trim(), {
    ...details,
    cause,
  });
}

interface Verdict {
  code?: string;
  reason?: string;
  retryable: boolean;
  advice?: string;
}

function classify(statusCode: number, said: string, { message, details }: V1Status): Verdict {
  // A gateway that has lost its cluster says 404 too, which must not pass for news of a pod.
  if (message === undefined && (statusCode === 404 || statusCode < 400)) {
    return { reason: "no_cluster", retryable: true, advice: "Check the kubeconfig's server." };
  }
  const isNamespaceGone =
    (statusCode === 404 && details?.kind === "namespaces") ||
    details?.causes?.some(({ reason }) => reason === "NamespaceTerminating");
  if (isNamespaceGone)
    return { reason: "no_namespace", retryable: false, advice: 'Create it, or set the option "namespace".' };
  if (statusCode === 401) {
    return {
      code: "auth_failed",
      reason: "unauthorized",
      retryable: false,
      advice: "Renew the kubeconfig's credentials.",
    };
  }
  if (statusCode === 429) return { reason: "rate_limited", retryable: true };
  if (statusCode >= 500 || statusCode === 408) return { reason: "cluster_error", retryable: true };
  const [, verb = "", resource] = /cannot (\w+) resource "([^"]+)"/.exec(said) ?? [];
  if (resource)
    return { code: "auth_failed", reason: "forbidden", retryable: false, advice: rbacAdvice(verb, resource) };
  if (/failed quota/.test(said)) return { reason: "quota", retryable: false, advice: 'Set the option "resources".' };
  if (/exceeded quota|status unknown for quota|on resourcequotas/.test(said)) {
    return {
      reason: "quota",
      retryable: true,
      advice: "Wait for other pods to end, ask for less, or raise the quota.",
    };
  }
  // A new namespace gets its default account a moment later.
  if (/serviceaccount "default" not found/.test(said)) return { reason: "refused", retryable: true };
  return { reason: statusCode === 404 ? "not_found" : "refused", retryable: false };
}
