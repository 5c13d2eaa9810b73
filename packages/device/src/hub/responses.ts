import { type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { toWire, type WireError } from "../errors.ts";

const STATUS_OF_CODE: Readonly<Record<string, number>> = {
  auth_failed: 401,
  policy_denied: 403,
  "device.tls_required": 403,
  "device.code_invalid": 403,
  "device.code_expired": 403,
  "device.unknown": 404,
  not_supported: 404,
  "device.rate_limited": 429,
  unknown: 500,
};

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store" });
  response.end(`${JSON.stringify(body)}\n`);
}

export function sendError(response: ServerResponse, thrown: unknown): void {
  const error = toWire(thrown);
  // Close the connection instead of reading the rest of the request, which may be large.
  response.setHeader("connection", "close");
  sendJson(response, statusOf(error), { error });
}

export function rejectUpgrade(socket: Duplex, thrown: unknown): void {
  const error = toWire(thrown);
  const status = statusOf(error);
  const body = JSON.stringify({ error });
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "connection: close",
    "content-type: application/json",
    `content-length: ${Buffer.byteLength(body)}`,
  ];
  socket.on("error", () => {}).end(`${head.join("\r\n")}\r\n\r\n${body}`, () => socket.destroy());
}

function statusOf({ code, retryable }: WireError): number {
  return STATUS_OF_CODE[code] ?? (retryable ? 503 : 400);
}
