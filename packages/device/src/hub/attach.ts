import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";

type Upgrade = [request: IncomingMessage, socket: Socket, head: Buffer];

/** The fallback "upgrade" listeners that `mount` has added, to tell them from the application's own listeners. */
const FALLBACK_LISTENERS = new WeakSet<object>();

/** `route` is the request's path relative to the mount point, without a leading slash. */
interface Handlers {
  request(route: string, request: IncomingMessage, response: ServerResponse): void;
  upgrade(route: string, ...upgrade: Upgrade): void;
}

/**
 * Intercepts a server's requests below `path`. It wraps `emit`, so that the server's own listeners, even ones added
 * later, do not also respond to them. Returns a function that unmounts.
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

  // A server without an "upgrade" listener treats upgrades as plain requests. Preserve that for other paths.
  const fallback = (...upgrade: Upgrade): void => {
    const listeners = server.listeners("upgrade");
    if (listeners[0] === fallback && listeners.every((each) => FALLBACK_LISTENERS.has(each)))
      asPlainRequest(server, ...upgrade);
  };
  FALLBACK_LISTENERS.add(fallback);
  server.on("upgrade", fallback);
  return () => {
    isMounted = false;
    server.off("upgrade", fallback);
  };
}

/** Makes the server parse the request again without its Upgrade header, such as the `h2c` that some clients send. */
function asPlainRequest(server: Server, ...[request, socket, head]: Upgrade): void {
  const { method, url, httpVersion, rawHeaders } = request;
  const fields = rawHeaders.flatMap((name, index) =>
    index % 2 === 0 && name.toLowerCase() !== "upgrade" ? `${name}: ${rawHeaders[index + 1]}\r\n` : [],
  );
  const start = `${method} ${url} HTTP/${httpVersion}\r\n${fields.join("")}\r\n`;
  socket.unshift(Buffer.concat([Buffer.from(start, "latin1"), head]));
  server.emit(socket instanceof TLSSocket ? "secureConnection" : "connection", socket);
}
