import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, isRecord, messageOf } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";

// No error here has a cause: those of HTTP clients hold requests and answers, and with them the key or a token.

const MAX_QUOTED = 500;

/** The API or a sandbox has answered, with anything but success. */
export class Refusal extends Error {
  readonly status: number;
  readonly retryAfterMs: number;

  /** `body` is the answer, parsed if it was JSON. A server may repeat `secret` in it. */
  constructor(status: number, body: unknown, secret: string | undefined, retryAfter?: string | null) {
    const said = isRecord(body) ? body.message : body;
    const text = typeof said === "string" ? hidden(said, secret).trim().slice(0, MAX_QUOTED).replace(/\.$/, "") : "";
    super(text ? `HTTP ${status}: ${text}` : `HTTP ${status}`);
    this.status = status;
    this.retryAfterMs = Number(retryAfter) * 1000 || 0;
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof Refusal ? error.status : undefined;
}

/** Whether a request failed before any of it was sent. */
export function neverSent(error: unknown): boolean {
  const cause = rootOf(error);
  return isTls(cause) || /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/.test(errorCode(cause));
}

/** What went wrong, in a few words. */
export function describe(error: unknown): string {
  const cause = rootOf(error);
  // Where a name has several addresses, Node's error has a code and no message.
  return messageOf(cause).trim() || errorCode(cause);
}

/** A failed request to `url` in our codes. `action` completes "E2B could not …". */
export function requestFailure(action: string, url: string, error: unknown): RemoteExecutionError {
  const why = describe(error);
  const status = statusOf(error);
  if (isTls(rootOf(error))) {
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

function hidden(text: string, secret: string | undefined): string {
  return secret ? text.replaceAll(secret, "[secret]") : text;
}

/** `fetch` says "fetch failed", and the rest in its cause. */
function rootOf(error: unknown): unknown {
  return error instanceof Error && error.cause instanceof Error ? error.cause : error;
}

function isTls(cause: unknown): boolean {
  return /CERT|SIGNATURE|ERR_SSL|EPROTO/.test(errorCode(cause));
}
