import { createServer } from "node:net";
import { listenOnFreePort, startProxy } from "@execenv/lab";
import { answer } from "../child.ts";

export interface DelayRequest {
  /** The port or Unix socket to forward to. By default, a new echo server. */
  to?: number | string | undefined;
  delayMs: number;
}

function startEcho(): Promise<number> {
  return listenOnFreePort(createServer({ noDelay: true }, (socket) => socket.on("error", () => {}).pipe(socket)));
}

/** Starts a proxy with that delay, and replies with its port. */
answer(async ({ to, delayMs }: DelayRequest): Promise<number> => {
  if (to === undefined && delayMs === 0) return startEcho();
  return (await startProxy({ port: to ?? (await startEcho()), delayMs })).port;
});
