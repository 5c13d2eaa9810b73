import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { AdbServerClient } from "@yume-chan/adb";
import type { ServerAddress } from "./address.ts";

/** A connection that ends when `lifetime` aborts. */
export function dial(address: ServerAddress, lifetime: AbortSignal): Socket {
  const socket = connect({ ...address.endpoint, noDelay: true }).on("error", () => {});
  lifetime.addEventListener("abort", () => socket.destroy(lifetime.reason as Error), { once: true });
  return socket;
}

/**
 * Connections for the client library, which all end when `lifetime` aborts. Its own connector for Node leaves a reader
 * waiting for ever after a reset, and cannot close a socket that has unsent or unread bytes. `early` is used in
 * place of a new connection, if it is open.
 */
export function createConnector(
  address: ServerAddress,
  lifetime: AbortSignal,
  early?: Socket,
): AdbServerClient.ServerConnector {
  const noTunnels = (): never => {
    throw new Error("Reverse tunnels are not supported.");
  };
  return {
    async connect() {
      lifetime.throwIfAborted();
      if (early?.readyState === "open") return connectionOver(early);
      const socket = dial(address, lifetime);
      await once(socket, "connect");
      return connectionOver(socket);
    },
    addReverseTunnel: noTunnels,
    removeReverseTunnel: noTunnels,
    clearReverseTunnels: noTunnels,
  };
}

function connectionOver(socket: Socket): AdbServerClient.ServerConnection {
  const chunks: AsyncIterator<Uint8Array, undefined> = socket[Symbol.asyncIterator]();
  // Not Readable.toWeb, which counts its limit in chunks and so holds up to 1 GiB.
  const readable = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
    },
    { highWaterMark: 0 },
  );
  const writable = new WritableStream<Uint8Array>({
    // A failed write shows as the end of what is read.
    write: (bytes) => new Promise((resolve) => void socket.write(bytes, () => resolve())),
  });
  const closed = new Promise<undefined>((resolve) => socket.once("close", () => resolve(undefined)));
  // The library declares Web streams of its own, which are Node's at run time.
  return { readable, writable, closed, close: () => void socket.destroy() } as AdbServerClient.ServerConnection;
}
