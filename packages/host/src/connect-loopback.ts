import { once } from "node:events";
import { connect, type Socket } from "node:net";

/** Connects to a loopback port, trying IPv4 and then IPv6. If both fail, it throws the IPv4 error. */
export function connectToLoopback(port: number): Promise<Socket> {
  return connectTo("127.0.0.1", port).catch((error: unknown) =>
    connectTo("::1", port).catch(() => Promise.reject(error)),
  );
}

async function connectTo(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true });
  await once(socket, "connect");
  return socket;
}
