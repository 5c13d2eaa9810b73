import { type Exchange, header, sendJson } from "../http.ts";

const STATUSES = {
  invalid_argument: 400,
  failed_precondition: 400,
  unauthenticated: 401,
  not_found: 404,
  already_exists: 409,
  unknown: 500,
  internal: 500,
  unimplemented: 501,
  deadline_exceeded: 504,
};

export const UNARY_TYPE = "application/json";
export const STREAM_TYPE = "application/connect+json";
const PREFIX_BYTES = 5;
const END_FLAG = 2;

/** A failure in the Connect protocol's terms. */
export class RpcError extends Error {
  readonly code: keyof typeof STATUSES;

  constructor(code: keyof typeof STATUSES, message: string) {
    super(message);
    this.code = code;
  }
}

export function mediaType(exchange: Exchange): string {
  return header(exchange, "content-type")?.split(";")[0]?.trim().toLowerCase() ?? "";
}

export function parseMessage(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    throw new RpcError("invalid_argument", "unmarshal message: invalid JSON");
  }
}

/** Parses the messages of a streamed request. It reads the body only as far as the caller iterates. */
export async function* messagesOf({ request }: Exchange): AsyncGenerator {
  let chunks: Buffer[] = [];
  let size = 0;
  let needed = PREFIX_BYTES;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size < needed) continue;
    let bytes = Buffer.concat(chunks);
    for (;;) {
      needed = PREFIX_BYTES + (bytes.length < PREFIX_BYTES ? 0 : bytes.readUInt32BE(1));
      if (bytes.length < needed) break;
      yield parseMessage(bytes.subarray(PREFIX_BYTES, needed));
      bytes = bytes.subarray(needed);
    }
    [chunks, size] = [[bytes], bytes.length];
  }
  if (size > 0) throw new RpcError("invalid_argument", "protocol error: incomplete envelope");
}

/** Reads the single request message of an RPC whose response is a stream. */
export async function soleMessage(exchange: Exchange): Promise<unknown> {
  const messages: unknown[] = [];
  for await (const message of messagesOf(exchange)) messages.push(message);
  if (messages.length !== 1) throw new RpcError("unimplemented", `unary request has ${messages.length} messages`);
  return messages[0];
}

/** Writes a message to a streamed response. Returns false if the socket's buffer is full. */
export function sendMessage({ response }: Exchange, json: string, flags = 0): boolean {
  if (response.writableEnded || response.destroyed) return true;
  if (!response.headersSent) response.writeHead(200, { "content-type": STREAM_TYPE });
  const envelope = Buffer.allocUnsafe(PREFIX_BYTES + Buffer.byteLength(json));
  envelope.writeUInt8(flags);
  envelope.writeUInt32BE(envelope.length - PREFIX_BYTES, 1);
  envelope.write(json, PREFIX_BYTES);
  return response.write(envelope);
}

export function endStream(exchange: Exchange, error?: RpcError): void {
  sendMessage(exchange, JSON.stringify({ error: error && { code: error.code, message: error.message } }), END_FLAG);
  exchange.response.end();
}

export function sendUnary(exchange: Exchange, value: object, status = 200): void {
  sendJson(exchange, status, value, { "content-type": UNARY_TYPE });
}

/** Sends an RPC's error. For a streamed response the HTTP status is 200, even if no message has been sent. */
export function sendRpcError(exchange: Exchange, error: RpcError): void {
  if (mediaType(exchange) === STREAM_TYPE) endStream(exchange, error);
  else sendUnary(exchange, { code: error.code, message: error.message }, STATUSES[error.code]);
}

export function timeoutMsOf(exchange: Exchange): number | undefined {
  const text = header(exchange, "connect-timeout-ms");
  if (text === undefined) return undefined;
  if (!/^\d{1,10}$/.test(text)) throw new RpcError("invalid_argument", `parse timeout: "${text}"`);
  return Math.min(Number(text), 2 ** 31 - 1); // the most that a timer of Node's takes
}
