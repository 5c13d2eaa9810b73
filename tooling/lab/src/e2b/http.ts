import type { IncomingMessage, ServerResponse } from "node:http";

/** An HTTP request and its response. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  url: URL;
  /** The whole body. It may be asked for more than once. */
  body(): Promise<Buffer>;
}

/** An error that is sent as `{ code, message }`, the format that the API, the proxy and envd's `/files` share. */
export class HttpError extends Error {
  readonly status: number;
  readonly headers: Record<string, string>;

  constructor(status: number, message: string, headers: Record<string, string> = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

export function exchangeOf(request: IncomingMessage, response: ServerResponse): Exchange {
  let body: Promise<Buffer> | undefined;
  const url = new URL(`http://server${request.url}`);
  return { request, response, url, body: () => (body ??= readAll(request)) };
}

function readAll(request: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

export function header({ request }: Exchange, name: string): string | undefined {
  return request.headers[name]?.toString() || undefined;
}

export function sendJson({ response }: Exchange, status: number, value?: unknown, headers: object = {}): void {
  if (value === undefined) send(response, status, headers);
  else send(response, status, { "content-type": "application/json; charset=utf-8", ...headers }, JSON.stringify(value));
}

export function sendText({ response }: Exchange, status: number, text: string): void {
  send(response, status, { "content-type": "text/plain; charset=utf-8" }, `${text}\n`);
}

/** Sends a response, unless one has already been sent, as when the sandbox was removed during the request. */
function send(response: ServerResponse, status: number, headers: object, body?: string): void {
  if (response.headersSent) return;
  const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
  response.writeHead(status, { ...headers, ...length }).end(body);
}
