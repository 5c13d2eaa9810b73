import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { AdbServerClient } from "@yume-chan/adb";
import type { ServerAddress } from "./address.ts";

/**
 * Connections for the client library, which all end when `lifetime` aborts. Its own connector for Node leaves a reader
 * waiting for ever after a reset, and cannot close a socket that has unsent or unread bytes.
 */
export function createConnector(address: ServerAddress, lifetime: AbortSignal): AdbServerClient.ServerConnector {
  const noTunnels = (): never => {
    throw new Error("Reverse tunnels are not supported.");
  };
  return {
    async connect() {
      lifetime.throwIfAborted();
      const socket = connect({ ...address.endpoint, noDelay: true }).on("error", () => {});
      const destroy = (): void => void socket.destroy(lifetime.reason as Error);
      lifetime.addEventListener("abort", destroy, { once: true });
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
