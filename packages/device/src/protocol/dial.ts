import type { Socket } from "node:net";
import { EnvError } from "@execenv/core";
import { abortedError, failure, onAbort, Timer } from "@execenv/core/adapter";
import { WebSocket } from "ws";
import { MAX_FRAME_BYTES } from "./frames.ts";
import { authorization, errorFromResponse, timedOut, unreachable } from "./http.ts";
import { PeerSocket } from "./peer-socket.ts";

interface DialOptions {
  url: URL;
  token?: string | undefined;
  timeoutMs: number;
  abortSignal: AbortSignal;
}

/** Opens a WebSocket to a hub and runs `handshake` on it. On failure, it closes the socket before it throws. */
export async function dial<T>(
  { url, token, timeoutMs, abortSignal }: DialOptions,
  handshake: (peer: PeerSocket) => Promise<T>,
): Promise<T> {
  const webSocket = new WebSocket(url, {
    headers: authorization(token),
    followRedirects: false,
    rejectUnauthorized: true,
    perMessageDeflate: false,
    maxPayload: MAX_FRAME_BYTES,
    // Use a zero mask to save a pass over the data. Masking protects HTTP caches, which cannot see TLS or loopback.
    generateMask: (mask) => mask.fill(0),
  });
  const closed = new Promise((resolve) => webSocket.once("close", resolve));
  let fail = (_error: EnvError): void => {};
  const failed = new Promise<never>((_resolve, reject) => (fail = reject));
  const timer = new Timer(timeoutMs, () => fail(timedOut(url, timeoutMs)));
  const cancel = onAbort(abortSignal, () => fail(abortedError(abortSignal)));
  webSocket.on("error", (error) => fail(unreachable(error, url)));
  webSocket.on("unexpected-response", (_request, response) => void errorFromResponse(response, url).then(fail));
  const opened = new Promise<PeerSocket>((resolve) => {
    let socket: Socket;
    webSocket.once("upgrade", (response) => (socket = response.socket));
    webSocket.once("open", () => resolve(new PeerSocket(webSocket, socket)));
  });
  try {
    return await Promise.race([opened.then(handshake), failed]);
  } catch (thrown) {
    webSocket.terminate();
    await closed;
    if (!(thrown instanceof EnvError)) throw thrown;
    if (thrown.code === "transport_lost") throw unreachable(thrown, url);
    // No call has been sent yet, so the error must not claim `mayHaveRun`.
    throw thrown.mayHaveRun ? failure(thrown.code, thrown.message) : thrown;
  } finally {
    timer.cancel();
    cancel();
  }
}
