import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";

type Upgrade = [request: IncomingMessage, socket: Socket, head: Buffer];

/** The listeners of all mounts, which may share a server. */
const HAND_BACKS = new WeakSet<object>();

/** Each gets the request's path below the mount, without a slash before it. */
interface Handlers {
  request(route: string, request: IncomingMessage, response: ServerResponse): void;
  upgrade(route: string, ...upgrade: Upgrade): void;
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
    const { url = "", headers } = args[0] as IncomingMessage;
    const isOurs = url.startsWith(prefix);
    if (isOurs && (event === "request" || headers.upgrade?.toLowerCase() === "websocket")) {
      (handlers[event] as (...args: unknown[]) => void)(url.slice(prefix.length).replace(/\?.*/s, ""), ...args);
    } else if (isOurs) asPlainRequest(server, ...(args as Upgrade));
    else return emit(event, ...args);
    return true;
  };

  // Without a listener, a server takes an upgrade for a plain request. Ours must not change that for other paths.
  const handBack = (...upgrade: Upgrade): void => {
    const listeners = server.listeners("upgrade");
    if (listeners[0] === handBack && listeners.every((each) => HAND_BACKS.has(each)))
      asPlainRequest(server, ...upgrade);
  };
  HAND_BACKS.add(handBack);
  server.on("upgrade", handBack);
  return () => {
    isMounted = false;
    server.off("upgrade", handBack);
  };
}

/** Has the server read the request again, without its offer to upgrade, such as the `h2c` of some HTTP clients. */
function asPlainRequest(server: Server, ...[request, socket, head]: Upgrade): void {
  const { method, url, httpVersion, rawHeaders } = request;
  const fields = rawHeaders.flatMap((name, index) =>
    index % 2 === 0 && name.toLowerCase() !== "upgrade" ? `${name}: ${rawHeaders[index + 1]}\r\n` : [],
  );
  const start = `${method} ${url} HTTP/${httpVersion}\r\n${fields.join("")}\r\n`;
  socket.unshift(Buffer.concat([Buffer.from(start, "latin1"), head]));
  server.emit(socket instanceof TLSSocket ? "secureConnection" : "connection", socket);
}
