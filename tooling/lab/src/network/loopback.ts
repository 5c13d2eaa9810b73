import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";

export const LOOPBACK = "127.0.0.1";

export async function listenOnFreePort(server: Server): Promise<number> {
  await once(server.listen(0, LOOPBACK), "listening");
  return (server.address() as AddressInfo).port;
}

/** Calls `start` with a free port. If another process takes the port first, it tries again with another port. */
export async function withFreePort<T>(start: (port: number) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    const probe = createServer();
    const port = await listenOnFreePort(probe);
    await once(probe.close(), "close");
    try {
      return await start(port);
    } catch (error) {
      if (attempt === 5 || !/address already in use|EADDRINUSE/i.test(String(error))) throw error;
    }
  }
}
