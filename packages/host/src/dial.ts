import { once } from "node:events";
import { connect, type Socket } from "node:net";

/** Connects to a port of the loopback, on whichever of its two addresses has a server. */
export function dial(port: number): Promise<Socket> {
  return dialAt("127.0.0.1", port).catch((error: unknown) => dialAt("::1", port).catch(() => Promise.reject(error)));
}

async function dialAt(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true });
  await once(socket, "connect");
  return socket;
}
