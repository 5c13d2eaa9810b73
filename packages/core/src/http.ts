import type { IncomingMessage } from "node:http";
import type { RequestOptions } from "node:https";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { onAbort, throwIfAborted } from "./abort.ts";

export interface HttpRequest extends Omit<RequestOptions, "signal" | "timeout"> {
  /** A list is written piece by piece, so set `Content-Length` with it. */
  body?: string | Uint8Array | readonly (string | Uint8Array)[] | undefined;
  /** The encoding of the strings in `body`: UTF-8 by default. */
  encoding?: BufferEncoding | undefined;
  /** Fails the request if the socket is idle for this long before the response starts. */
  idleTimeoutMs?: number | undefined;
  /** Destroys the request, and its response if that is still being read. */
  abortSignal?: AbortSignal | undefined;
  /** Accepts a protocol upgrade, and gets the connection before the response resolves. An abort no longer closes it. */
  onUpgrade?: (socket: Duplex) => void;
}

/**
 * Sends one HTTP or HTTPS request, follows no redirect, and resolves when the response's headers have arrived,
 * whatever its status. The caller must read or destroy the response. Network errors are not converted.
 */
export function sendRequest(url: string | URL, options: HttpRequest): Promise<IncomingMessage> {
  const { body = [], encoding = "utf8", idleTimeoutMs, abortSignal, onUpgrade, ...nodeOptions } = options;
  return new Promise((resolve, reject) => {
    throwIfAborted(abortSignal);
    const request = httpModuleFor(url).request(url, nodeOptions, (response) => {
      // From here on, the socket may be idle because the caller reads slowly.
      if (idleTimeoutMs) request.setTimeout(0);
      resolve(response.on("error", ignore));
    });
    const stopListening = onAbort(abortSignal, () => request.destroy(new Error("aborted")));
    if (idleTimeoutMs) request.setTimeout(idleTimeoutMs, () => request.destroy(new Error("timed out")));
    request.on("socket", prepareSocket).on("close", stopListening).on("error", reject);
    request.on("upgrade", (response, socket, head) => {
      stopListening();
      if (!onUpgrade) {
        socket.destroy();
        return reject(new Error("unexpected protocol upgrade"));
      }
      if (head.length > 0) socket.unshift(head);
      onUpgrade(socket);
      resolve(response);
    });
    if (typeof body === "string" || body instanceof Uint8Array) return void request.end(body, encoding);
    for (const piece of body) request.write(piece, encoding);
    request.end();
  });
}

/** `node:http` or `node:https`. They are loaded on first use, because most programs need neither and they load slowly. */
export function httpModuleFor(url: string | URL): Pick<typeof import("node:https"), "request" | "Agent"> {
  const name = String(url).startsWith("http:") ? "node:http" : "node:https";
  return process.getBuiltinModule(name) as typeof import("node:https");
}

/** Reads a whole body. Returns `undefined` as soon as it exceeds `maxBytes`, without reading the rest. */
export async function readBody(body: AsyncIterable<Uint8Array>, maxBytes: number): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}

function prepareSocket(socket: Socket): void {
  // An agent's own `noDelay` has no effect under TLS.
  socket.setNoDelay(true);
  // If a request is destroyed just as its response ends, Node emits the error on a socket that has no listener left.
  socket.off("error", ignore).on("error", ignore);
}

function ignore(): void {}
