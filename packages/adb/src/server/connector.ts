import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { AdbServerClient } from "@yume-chan/adb";
import type { ServerAddress } from "./address.ts";

/** Opens a connection to the server, which is destroyed when `lifetime` aborts. */
export function dial(address: ServerAddress, lifetime: AbortSignal): Socket {
  const socket = connect({ ...address.endpoint, noDelay: true }).on("error", () => {});
  lifetime.addEventListener("abort", () => socket.destroy(lifetime.reason as Error), { once: true });
  return socket;
}

/**
 * Opens connections for the adb client library, and destroys them all when `lifetime` aborts. The library's own Node
 * connector leaves a reader waiting forever after a reset, and cannot close a socket that has unsent or unread bytes.
 * If `preopened` is still open, it is used instead of a new connection.
 */
export function createConnector(
  address: ServerAddress,
  lifetime: AbortSignal,
  preopened?: Socket,
): AdbServerClient.ServerConnector {
  const noTunnels = (): never => {
    throw new Error("Reverse tunnels are not supported.");
  };
  return {
    async connect() {
      lifetime.throwIfAborted();
      if (preopened?.readyState === "open") return toServerConnection(preopened);
      const socket = dial(address, lifetime);
      await once(socket, "connect");
      return toServerConnection(socket);
    },
    addReverseTunnel: noTunnels,
    removeReverseTunnel: noTunnels,
    clearReverseTunnels: noTunnels,
  };
}

function toServerConnection(socket: Socket): AdbServerClient.ServerConnection {
  const chunks: AsyncIterator<Uint8Array, undefined> = socket[Symbol.asyncIterator]();
  // Readable.toWeb is avoided because it counts its buffer limit in chunks, and so can buffer up to 1 GiB.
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
    // Ignore write errors: the same failure also ends the readable side.
    write: (bytes) => new Promise((resolve) => void socket.write(bytes, () => resolve())),
  });
  const closed = new Promise<undefined>((resolve) => socket.once("close", () => resolve(undefined)));
  // The cast is safe: the library declares its own Web stream types, but uses Node's classes at run time.
  return { readable, writable, closed, close: () => void socket.destroy() } as AdbServerClient.ServerConnection;
}
