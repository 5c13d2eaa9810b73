import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";

/** Each gets the request's path below the mount, without a slash before it. */
export interface Handlers {
  request(route: string, request: IncomingMessage, response: ServerResponse): void;
  upgrade(route: string, request: IncomingMessage, socket: Socket, head: Buffer): void;
}

/**
 * Takes the requests below `path` ahead of the server's listeners, those added later included, which would otherwise
 * answer them too. Gives a function that ends this.
 */
export function mount(server: Server, path: string, handlers: Handlers): () => void {
  const prefix = `${path.replace(/\/$/, "")}/`;
  const emit = server.emit.bind(server) as (event: string, ...args: unknown[]) => boolean;
  let isMounted = true;

  server.emit = (event: string, ...args: unknown[]): boolean => {
    if (!isMounted || (event !== "request" && event !== "upgrade")) return emit(event, ...args);
    const { url = "" } = args[0] as IncomingMessage;
    if (!url.startsWith(prefix)) return emit(event, ...args);
    (handlers[event] as (...args: unknown[]) => void)(url.slice(prefix.length).replace(/\?.*/s, ""), ...args);
    return true;
  };

  // Without a listener, a server takes an upgrade for a plain request. With one, it leaves the socket to that.
  const dropUnclaimed = (_request: IncomingMessage, socket: Socket): void => {
    if (server.listenerCount("upgrade") === 1) socket.destroy();
  };
  server.on("upgrade", dropUnclaimed);
  return () => {
    isMounted = false;
    server.off("upgrade", dropUnclaimed);
  };
}
