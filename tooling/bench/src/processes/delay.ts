import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { startProxy } from "@execenv/lab";
import { answer } from "../child.ts";

export interface DelayRequest {
  /** A port or a Unix socket. By default, an echo. */
  to?: number | string | undefined;
  delayMs: number;
}

async function startEcho(): Promise<number> {
  const echo = createServer({ noDelay: true }, (socket) => socket.on("error", () => {}).pipe(socket));
  await once(echo.listen(0, "127.0.0.1"), "listening");
  return (echo.address() as AddressInfo).port;
}

/** Gives a port that leads there, with that delay. */
answer(async ({ to, delayMs }: DelayRequest): Promise<number> => {
  if (to === undefined && delayMs === 0) return startEcho();
  return (await startProxy({ port: to ?? (await startEcho()), delayMs })).port;
});
