import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { startProxy } from "@execenv/lab";
import { answer } from "../child.ts";

/** Two ports with the same delay: one leads to the server, the other to an echo. */
export interface DelayedPorts {
  server: number;
  echo: number;
}

answer(async ({ port, delayMs }: { port: number; delayMs: number }): Promise<DelayedPorts> => {
  const echo = createServer({ noDelay: true }, (socket) => socket.on("error", () => {}).pipe(socket));
  await once(echo.listen(0, "127.0.0.1"), "listening");
  return {
    server: (await startProxy({ port, delayMs })).port,
    echo: (await startProxy({ port: (echo.address() as AddressInfo).port, delayMs })).port,
  };
});
