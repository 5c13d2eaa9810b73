import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Duplex } from "node:stream";
import { callbackify } from "node:util";
import { parseJson, readBody } from "@execenv/core/internal";
import { HttpError } from "../errors.ts";
import { textAt } from "./client-files.ts";

const MAX_ERROR_LENGTH = 2000;
/** Large enough for a list of ten thousand containers. */
const MAX_BODY_BYTES = 32 * 1024 * 1024;

export interface Request {
  method: string;
  path: string;
  headers?: OutgoingHttpHeaders;
  body?: string | Buffer | undefined;
}

/** `upgraded` is the raw connection, if the daemon has upgraded it to carry an exec's streams. */
export interface Response {
  message: IncomingMessage;
  upgraded: Duplex | undefined;
}

/** A request as dockerode passes it to its modem. If `path` ends in "?", `options` are the query. */
interface Call {
  method: string;
  path: string;
  options?: { _query?: object; _body?: object } | undefined;
  file?: Buffer | undefined;
  authconfig?: object | undefined;
  isStream?: boolean | undefined;
  hijack?: boolean | undefined;
}

interface Modem {
  dial(call: Call, done: (error: unknown, result?: unknown) => void): void;
}

/**
 * Replaces docker-modem, the layer that sends dockerode's HTTP requests. The original reads settings from environment
 * variables even when given options, prints registry passwords under `DEBUG`, follows redirects to other hosts, and
 * waits forever for a truncated response.
 */
export function createModem(
  send: (request: Request) => Promise<Response>,
  toConnectionError: (cause: unknown) => Error,
): Modem {
  async function perform(call: Call): Promise<unknown> {
    const { message, upgraded } = await send(toRequest(call));
    if (upgraded) return upgraded;
    const status = message.statusCode ?? 0;
    const succeeded = status >= 200 && status < 300 && !call.hijack;
    if (succeeded && call.isStream) return message;
    if (status === 200 && call.hijack) {
      message.destroy();
      throw new HttpError(status, "the connection was not upgraded. A proxy must pass the Upgrade header on.");
    }
    const text = await readText(message).catch((cause: unknown) => Promise.reject(toConnectionError(cause)));
    const body = parseJson(text);
    // Do not return `undefined` for an unparsable body: callers would read that as "no such container".
    if (succeeded && call.method === "GET" && !(body instanceof Object))
      throw toConnectionError(new Error("its answer is not JSON"));
    if (succeeded) return body;
    const reason = textAt(body, "message") ?? `HTTP ${status} ${text}`;
    throw new HttpError(status, reason.trim().slice(0, MAX_ERROR_LENGTH));
  }
  return { dial: callbackify(perform) };
}

function toRequest({ method, path, options = {}, file, authconfig, hijack }: Call): Request {
  const takesQuery = path.endsWith("?");
  const fields = options._body ?? (method === "POST" && !takesQuery ? options : undefined);
  return {
    method,
    path: takesQuery ? path + toQuery(options._query ?? options) : path,
    body: file ?? (fields && JSON.stringify(fields)),
    headers: {
      ...(fields && { "Content-Type": "application/json" }),
      ...(file && { "Content-Type": "application/x-tar" }),
      ...(hijack && { Connection: "Upgrade", Upgrade: "tcp" }),
      ...(authconfig && { "X-Registry-Auth": encodeAuth(authconfig) }),
    },
  };
}

function toQuery(fields: object): string {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  const texts = given.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return new URLSearchParams(texts as [string, string][]).toString();
}

/** URL-safe base64 with padding, which the daemon requires and Node's "base64url" leaves out. */
function encodeAuth(auth: object): string {
  return Buffer.from(JSON.stringify(auth)).toString("base64").replaceAll("+", "-").replaceAll("/", "_");
}

export async function readText(message: IncomingMessage): Promise<string> {
  const body = await readBody(message, MAX_BODY_BYTES);
  if (!body) throw new Error("its response is too long");
  return body.toString();
}
