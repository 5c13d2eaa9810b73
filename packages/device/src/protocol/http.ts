import type { IncomingMessage } from "node:http";
import type { EnvError } from "@execenv/core";
import { errorCode, isRecord, messageOf } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";
import { fromWire, violation } from "../errors.ts";
import { decodeJson } from "./frames.ts";

const MAX_ERROR_BYTES = 64 * 1024;

export function authorization(token: string | undefined): Record<string, string> {
  return token === undefined ? {} : { authorization: `Bearer ${token}` };
}

export async function readJson(message: IncomingMessage, limit: number): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of message.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > limit) throw violation(`a body of over ${limit} bytes`);
    chunks.push(chunk);
  }
  return decodeJson(Buffer.concat(chunks));
}

/** Why a hub, or whatever has answered in its place, has turned a request down. */
export async function refusalOf(response: IncomingMessage, url: URL): Promise<EnvError> {
  const status = response.statusCode ?? 0;
  if (status >= 300 && status < 400) {
    return permanentFailure(
      "redirect",
      `${url.href} answered with a redirect, which is never followed. Give the hub's own URL.`,
    );
  }
  const body = await readJson(response, MAX_ERROR_BYTES).catch(() => undefined);
  if (isRecord(body) && isRecord(body.error) && "retryable" in body.error) return fromWire(body.error);
  const message = `${url.href} answered with status ${status}, and not as a hub does. Check the URL and its path, and that any proxy passes WebSockets.`;
  return (status >= 500 || status === 429 ? temporaryFailure : permanentFailure)("not_a_hub", message);
}

export function unreachable(cause: unknown, url: URL): EnvError {
  const problem = `Cannot reach the hub at ${url.origin} (${messageOf(cause).trim() || errorCode(cause)}).`;
  return /CERT|SIGNATURE|SSL|TLS|EPROTO/.test(errorCode(cause))
    ? permanentFailure("tls", `${problem} Check the URL. For a private authority, set NODE_EXTRA_CA_CERTS.`, cause)
    : temporaryFailure("unreachable", `${problem} Check that it runs, and the URL.`, cause);
}
