import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { startProxy } from "@execenv/lab";
import { answer } from "../child.ts";

export interface DelayRequest {
  /** The port or Unix socket to forward to. By default, a new echo server. */
  to?: number | string | undefined;
  delayMs: number;
}

async function startEcho(): Promise<number> {
  const echo = createServer({ noDelay: true }, (socket) => socket.on("error", () => {}).pipe(socket));
  await once(echo.listen(0, "127.0.0.1"), "listening");
  return (echo.address() as AddressInfo).port;
}

/** Starts a proxy with that delay, and replies with its port. */
answer(async ({ to, delayMs }: DelayRequest): Promise<number> => {
  if (to === undefined && delayMs === 0) return startEcho();
  return (await startProxy({ port: to ?? (await startEcho()), delayMs })).port;
});
