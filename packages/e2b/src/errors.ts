import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, isRecord } from "@execenv/core/adapter";
import { describeNetworkError, permanentFailure, temporaryFailure } from "@execenv/core/internal";

// These errors have no `cause`, because an HTTP client's error holds the request, and with it the API key or a token.

const MAX_QUOTED = 500;

/** An error response from E2B's API or from envd. */
export class HttpError extends Error {
  readonly status: number;
  readonly retryAfterMs: number;

  /** `body` is the response's body, parsed if it was JSON. `secret` is masked, in case the server has echoed it. */
  constructor(status: number, body: unknown, secret: string | undefined, retryAfter?: string | null) {
    const message = isRecord(body) ? body.message : body;
    const text =
      typeof message === "string" ? maskSecret(message, secret).trim().slice(0, MAX_QUOTED).replace(/\.$/, "") : "";
    super(text ? `HTTP ${status}: ${text}` : `HTTP ${status}`);
    this.status = status;
    this.retryAfterMs = Number(retryAfter) * 1000 || 0;
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof HttpError ? error.status : undefined;
}

/** Whether a request failed before any of it was sent. */
export function wasNeverSent(error: unknown): boolean {
  const cause = rootCause(error);
  return isTls(cause) || /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/.test(errorCode(cause));
}

/** A short description of an error, for use inside another message. */
export function describe(error: unknown): string {
  return describeNetworkError(rootCause(error));
}

/** Converts the failure of a request to `url` into an `EnvError`. `action` follows "E2B could not". */
export function requestFailure(action: string, url: string, error: unknown): RemoteExecutionError {
  const why = describe(error);
  const status = statusOf(error);
  if (isTls(rootCause(error))) {
    const advice = "Check the address. A private authority's certificate goes in NODE_EXTRA_CA_CERTS.";
    return failure("auth_failed", `No secure connection to E2B at ${url}: ${why}. ${advice}`, { reason: "tls" });
  }
  if (status === undefined) {
    return temporaryFailure("unreachable", `No answer from E2B at ${url}: ${why}. Check the network and the address.`);
  }
  const message = `E2B at ${url} could not ${action} (${why}).`;
  if (status === 401 || status === 403) return failure("auth_failed", `${message} Check the API key and its team.`);
  if (status === 429)
    return temporaryFailure("rate_limited", `${message} Wait, end other sandboxes, or raise the plan's limit.`);
  if (status === 503) return temporaryFailure("capacity", `${message} Try again later.`);
  if (status >= 500 || status === 409) return temporaryFailure("unavailable", `${message} Try again later.`);
  if (status < 400)
    return permanentFailure("refused", `${message} Redirects are not followed: give the final address.`);
  return permanentFailure("refused", /timeout/i.test(why) ? `${message} Lower "lifetimeMs" or "leaseMs".` : message);
}

function maskSecret(text: string, secret: string | undefined): string {
  return secret ? text.replaceAll(secret, "[secret]") : text;
}

/** `fetch` rejects with just "fetch failed", and puts the real error in `cause`. */
function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause instanceof Error ? error.cause : error;
}

function isTls(cause: unknown): boolean {
  return /CERT|SIGNATURE|ERR_SSL|EPROTO/.test(errorCode(cause));
}
