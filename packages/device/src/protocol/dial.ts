import type { Socket } from "node:net";
import { EnvError } from "@execenv/core";
import { abortedError, failure, onAbort, Timer } from "@execenv/core/adapter";
import { temporaryFailure } from "@execenv/core/internal";
import { WebSocket } from "ws";
import { MAX_FRAME_BYTES } from "./frames.ts";
import { authorization, refusalOf, unreachable } from "./http.ts";
import { Wire } from "./wire.ts";

interface Dialling {
  url: URL;
  token?: string | undefined;
  timeoutMs: number;
  abortSignal: AbortSignal;
}

/** Opens a wire to a hub, and runs `handshake` on it. If that fails, the socket is gone by the time this throws. */
export async function dial<T>(
  { url, token, timeoutMs, abortSignal }: Dialling,
  handshake: (wire: Wire) => Promise<T>,
): Promise<T> {
  const webSocket = new WebSocket(url, {
    headers: authorization(token),
    followRedirects: false,
    rejectUnauthorized: true,
    perMessageDeflate: false,
    maxPayload: MAX_FRAME_BYTES,
    // Masks protect caches that can read the traffic. Under TLS or on loopback there is none, and they cost a pass.
    generateMask: (mask) => mask.fill(0),
  });
  const closed = new Promise((resolve) => webSocket.once("close", resolve));
  const { promise: failed, fail } = failureSignal();
  const timer = new Timer(timeoutMs, () =>
    fail(temporaryFailure("timeout", `The hub at ${url.origin} did not answer within ${timeoutMs} ms.`)),
  );
  const cancel = onAbort(abortSignal, () => fail(abortedError(abortSignal)));
  webSocket.on("error", (error) => fail(unreachable(error, url)));
  webSocket.on("unexpected-response", (_request, response) => void refusalOf(response, url).then(fail));
  const opened = new Promise<Wire>((resolve) => {
    let socket: Socket;
    webSocket.once("upgrade", (response) => (socket = response.socket));
    webSocket.once("open", () => resolve(new Wire(webSocket, socket)));
  });
  try {
    return await Promise.race([opened.then(handshake), failed]);
  } catch (thrown) {
    webSocket.terminate();
    await closed;
    if (!(thrown instanceof EnvError)) throw thrown;
    if (thrown.code === "transport_lost") throw unreachable(thrown, url);
    // Whatever has gone wrong, no call has been sent.
    throw thrown.mayHaveRun ? failure(thrown.code, thrown.message) : thrown;
  } finally {
    timer.cancel();
    cancel();
  }
}

function failureSignal(): { promise: Promise<never>; fail(this: void, error: EnvError): void } {
  let fail = (_error: EnvError): void => {};
  const promise = new Promise<never>((_resolve, reject) => (fail = reject));
  return { promise, fail };
}
