import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Duplex } from "node:stream";
import { callbackify } from "node:util";
import { Refusal } from "../errors.ts";
import { textAt } from "./client-files.ts";

const MAX_SHOWN_ANSWER = 2000;
/** Room for a list of ten thousand containers. */
const MAX_ANSWER_LENGTH = 32 * 1024 * 1024;

export interface Request {
  method: string;
  path: string;
  headers?: OutgoingHttpHeaders;
  body?: string | Buffer | undefined;
}

/** `upgraded` is the connection itself, once the daemon has handed it to an exec. */
export interface Response {
  message: IncomingMessage;
  upgraded?: Duplex;
}

/** A request, as dockerode describes it. A path that ends in "?" takes a query. */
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
 * Carries dockerode's requests. Its own modem takes settings from variables whatever it is told, prints registry
 * passwords under `DEBUG`, follows redirects to other hosts, and waits for ever for an answer that is cut short.
 */
export function createModem(send: (request: Request) => Promise<Response>, onCut: (cause: unknown) => Error): Modem {
  async function perform(call: Call): Promise<unknown> {
    const { message, upgraded } = await send(toRequest(call));
    if (upgraded) return upgraded;
    const status = message.statusCode ?? 0;
    const succeeded = status >= 200 && status < 300 && !call.hijack;
    if (succeeded && call.isStream) return message;
    if (status === 200 && call.hijack) {
      message.destroy();
      throw new Refusal(status, "the connection was not upgraded. A proxy must pass the Upgrade header on.");
    }
    const text = await readText(message).catch((cause: unknown) => Promise.reject(onCut(cause)));
    const answer = parseJson(text);
    // It must not pass for "no such container".
    if (succeeded && call.method === "GET" && !(answer instanceof Object))
      throw onCut(new Error("its answer is not JSON"));
    if (succeeded) return answer;
    const said = textAt(answer, "message") ?? `HTTP ${status} ${text}`;
    throw new Refusal(status, said.trim().slice(0, MAX_SHOWN_ANSWER));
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

/** Base64 for URLs, but with the padding that Node's leaves out. */
function encodeAuth(auth: object): string {
  return Buffer.from(JSON.stringify(auth)).toString("base64").replaceAll("+", "-").replaceAll("/", "_");
}

export async function readText(message: IncomingMessage): Promise<string> {
  let text = "";
  for await (const chunk of message.setEncoding("utf8")) {
    text += chunk as string;
    if (text.length > MAX_ANSWER_LENGTH) throw new Error("its answer does not end");
  }
  return text;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
