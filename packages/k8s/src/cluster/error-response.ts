import type { IncomingMessage } from "node:http";
import { EnvError, type RemoteExecutionError } from "@execenv/core";
import { failure, isRecord } from "@execenv/core/adapter";
import { parseJsonObject } from "@execenv/core/internal";
import type { V1Status } from "@kubernetes/client-node";
import { reasonSentence } from "../errors.ts";
import { rbacAdvice } from "./rbac-advice.ts";

const MAX_BODY_LENGTH = 64 * 1024;
const MAX_SHOWN_LENGTH = 2000;

/** An error response from the API server. It becomes the `cause` of our `EnvError`. */
class HttpError extends Error {
  override readonly name: string = "Refusal";
  readonly statusCode: number;

  constructor(statusCode: number, message: string) {
    super(`HTTP ${statusCode}: ${message}`);
    this.statusCode = statusCode;
  }
}

/** The HTTP status that caused an error, if there was a response. */
export function statusCodeOf(error: unknown): number | undefined {
  return error instanceof EnvError && error.cause instanceof HttpError ? error.cause.statusCode : undefined;
}

/** Whether the error is a 404 from the API server itself, and not from a gateway in front of it. */
export function isNotFound(error: unknown): boolean {
  return statusCodeOf(error) === 404 && (error as EnvError).reason !== "no_cluster";
}

/** Converts an error response to an `EnvError`. `action` follows "Could not". An echoed `token` is masked. */
export async function readErrorResponse(
  response: IncomingMessage,
  action: string,
  token: string,
): Promise<RemoteExecutionError> {
  let body = "";
  try {
    for await (const text of response.setEncoding("utf8")) {
      body += text;
      if (body.length > MAX_BODY_LENGTH) break;
    }
  } catch {
    // The connection broke, so report only the status. A partial body could end in a part of the token.
    body = "";
  }
  if (token) body = body.replaceAll(token, "[token]");
  const status = parseStatus(body) ?? {};
  const statusCode = response.statusCode ?? 0;
  const reasonText = (status.message ?? (body.trim() || response.statusMessage) ?? "").slice(0, MAX_SHOWN_LENGTH);
  const cause = new HttpError(statusCode, reasonText);
  const { code = "connect_failed", advice = "", ...details } = classify(statusCode, reasonText, status);
  const message = `Could not ${action} (HTTP ${statusCode}): ${reasonSentence(reasonText)} ${advice}`;
  return failure(code, message.trim(), { ...details, cause });
}

interface Classification {
  code?: string;
  reason?: string;
  retryable: boolean;
  advice?: string;
}

function classify(statusCode: number, reasonText: string, { message, details }: V1Status): Classification {
  // A 404 without a Status object comes from a gateway that has lost its cluster. The pod may still exist.
  if (message === undefined && (statusCode === 404 || statusCode < 400)) {
    return { reason: "no_cluster", retryable: true, advice: "Check the kubeconfig's server." };
  }
  const isNamespaceGone =
    (statusCode === 404 && details?.kind === "namespaces") ||
    details?.causes?.some(({ reason }) => reason === "NamespaceTerminating");
  if (isNamespaceGone)
    return { reason: "no_namespace", retryable: false, advice: 'Create it, or set the option "namespace".' };
  if (statusCode === 401) {
    const advice = "Renew the kubeconfig's credentials.";
    return { code: "auth_failed", reason: "unauthorized", retryable: false, advice };
  }
  if (statusCode === 429) return { reason: "rate_limited", retryable: true };
  if (statusCode >= 500 || statusCode === 408) return { reason: "cluster_error", retryable: true };
  const [, verb = "", resource] = /cannot (\w+) resource "([^"]+)"/.exec(reasonText) ?? [];
  if (resource)
    return { code: "auth_failed", reason: "forbidden", retryable: false, advice: rbacAdvice(verb, resource) };
  if (/failed quota/.test(reasonText))
    return { reason: "quota", retryable: false, advice: 'Set the option "resources".' };
  if (/exceeded quota|status unknown for quota|on resourcequotas/.test(reasonText)) {
    const advice = "Wait for other pods to end, ask for less, or raise the quota.";
    return { reason: "quota", retryable: true, advice };
  }
  // A new namespace gets its default service account a moment after it is created.
  if (/serviceaccount "default" not found/.test(reasonText)) return { reason: "refused", retryable: true };
  return { reason: statusCode === 404 ? "not_found" : "refused", retryable: false };
}

/** Parses a `Status` object. Returns `undefined` if a field that we read has the wrong type. */
export function parseStatus(json: string): V1Status | undefined {
  const status = parseJsonObject(json) as V1Status | undefined;
  const causes: unknown = status?.details?.causes ?? [];
  const isValid = hasValidMessage(status) && Array.isArray(causes) && causes.every(hasValidMessage);
  return isValid ? status : undefined;
}

function hasValidMessage(value: unknown): boolean {
  return isRecord(value) && (value.message === undefined || typeof value.message === "string");
}
