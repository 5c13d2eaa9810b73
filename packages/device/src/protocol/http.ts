import type { IncomingMessage } from "node:http";
import { EnvError } from "@execenv/core";
import { errorCode, isRecord, messageOf } from "@execenv/core/adapter";
import { permanentFailure, readBody, sendRequest, temporaryFailure } from "@execenv/core/internal";
import { fromWire, protocolError } from "../errors.ts";
import { decodeJson } from "./frames.ts";

const MAX_ERROR_BYTES = 64 * 1024;
const MAX_RESPONSE_BYTES = 64 * 1024 * 1024;
const REQUEST_TIMEOUT_MS = 30_000;

/** Posts a JSON body to a hub, and returns the parsed response. */
export async function post(url: URL, token: string | undefined, body: object = {}): Promise<unknown> {
  const abortSignal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const headers = { "content-type": "application/json", ...authorization(token) };
  const options = { method: "POST", headers, body: JSON.stringify(body), agent: false, rejectUnauthorized: true };
  let response: IncomingMessage | undefined;
  try {
    response = await sendRequest(url, { ...options, abortSignal });
    if (response.statusCode !== 200) throw await errorFromResponse(response, url);
    return await readJson(response, MAX_RESPONSE_BYTES);
  } catch (thrown) {
    if (thrown instanceof EnvError) throw thrown;
    throw abortSignal.aborted ? timedOut(url, REQUEST_TIMEOUT_MS) : unreachable(thrown, url);
  } finally {
    response?.destroy();
  }
}

export function authorization(token: string | undefined): Record<string, string> {
  return token === undefined ? {} : { authorization: `Bearer ${token}` };
}

export async function readJson(message: IncomingMessage, limit: number): Promise<unknown> {
  const body = await readBody(message.iterator({ destroyOnReturn: false }), limit);
  if (!body) throw protocolError(`a body of over ${limit} bytes`);
  return decodeJson(body);
}

/** Converts an unsuccessful HTTP response to an error. It may come from a hub, a proxy or an unrelated server. */
export async function errorFromResponse(response: IncomingMessage, url: URL): Promise<EnvError> {
  const status = response.statusCode ?? 0;
  if (status >= 300 && status < 400) {
    const message = `${url.href} answered with a redirect, which is never followed. Give the hub's own URL.`;
    return permanentFailure("redirect", message);
  }
  const body = await readJson(response, MAX_ERROR_BYTES).catch(() => undefined);
  if (isRecord(body) && isRecord(body.error) && "retryable" in body.error) return fromWire(body.error);
  const message = `${url.href} answered with status ${status}, and not as a hub does. Check the URL and its path, and that any proxy passes WebSockets.`;
  return (status >= 500 || status === 429 ? temporaryFailure : permanentFailure)("not_a_hub", message);
}

export function timedOut(url: URL, timeoutMs: number): EnvError {
  return temporaryFailure("timeout", `The hub at ${url.origin} timed out: it did not answer within ${timeoutMs} ms.`);
}

export function unreachable(cause: unknown, url: URL): EnvError {
  const problem = `Cannot reach the hub at ${url.origin} (${messageOf(cause).trim() || errorCode(cause)}).`;
  return /CERT|SIGNATURE|SSL|TLS|EPROTO/.test(errorCode(cause))
    ? permanentFailure("tls", `${problem} Check the URL. For a private authority, set NODE_EXTRA_CA_CERTS.`, cause)
    : temporaryFailure("unreachable", `${problem} Check that it runs, and the URL.`, cause);
}
