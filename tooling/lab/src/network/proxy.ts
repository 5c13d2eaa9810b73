import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { LOOPBACK, listenOnFreePort } from "./loopback.ts";

/** The server to which a proxy connects, and the delay that it adds. */
export interface ProxyOptions {
  /** A port on loopback, or the path of a Unix socket. */
  port: number | string;
  /** Added to each round trip, half of it each way. */
  delayMs?: number;
  /** The loopback address that the server sees as its client. */
  from?: string;
}

/** A TCP proxy on loopback that can fail as networks do. */
export interface Proxy extends AsyncDisposable {
  readonly port: number;
  /** How many connections it has accepted so far. */
  readonly connections: number;
  /** How many accepted connections are still open. */
  readonly open: number;
  /** How many bytes have come from either side. */
  readonly bytes: number;
  /** Resets every open connection. New ones are accepted. */
  cut(): void;
  /** Passes nothing on, not even a close, on open and new connections, until `resume`. */
  stall(): void;
  /** Sends FIN to each client and no more data, but keeps accepting data from it. */
  halfClose(): void;
  /** Calls `action` once, when `bytes` more bytes have come from either side, before the last chunk is forwarded. */
  after(bytes: number, action: () => void): void;
  resume(): void;
  /** Stalls the open connections forever, like a router that has lost their state. New connections work. */
  strand(): void;
  /** From now on, closes a connection that has carried nothing for this long. */
  closeWhenIdle(ms: number): void;
  stop(): Promise<void>;
}

/** The proxy buffers this many bytes in each direction before it pauses the sender. */
const WINDOW_BYTES = 16 * 1024 * 1024;

/** Starts a proxy on a free loopback port. */
export async function startProxy({ port: upstreamPort, delayMs = 0, from = LOOPBACK }: ProxyOptions): Promise<Proxy> {
  const connections = new Set<{ client: Socket; upstream: Socket; flushes: (() => void)[] }>();
  const address =
    typeof upstreamPort === "string"
      ? { path: upstreamPort }
      : { host: LOOPBACK, port: upstreamPort, localAddress: from };
  let accepted = 0;
  let stalled = false;
  let lastStranded = 0;
  let idleMs = 0;
  let bytes = 0;
  let trigger: { at: number; action: () => void } | undefined;

  function count({ length }: Buffer): void {
    bytes += length;
    if (!trigger || bytes < trigger.at) return;
    const { action } = trigger;
    trigger = undefined;
    action();
  }

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const number = ++accepted;
    const upstream = connect({ ...address, noDelay: true, allowHalfOpen: true });
    const direction = (source: Socket, to: Socket) =>
      forward(source.on("data", count), to, delayMs / 2, () => stalled || number <= lastStranded);
    const connection = { client, upstream, flushes: [direction(client, upstream), direction(upstream, client)] };
    connections.add(connection);
    client.setTimeout(idleMs).on("timeout", () => {
      client.destroy();
      upstream.destroy();
    });
    for (const socket of [client, upstream]) {
      socket.on("close", () => client.destroyed && upstream.destroyed && connections.delete(connection));
    }
  });
  const port = await listenOnFreePort(server);

  function cut(): void {
    for (const { client, upstream } of connections) {
      for (const socket of [client, upstream]) {
        // A reset fails on a socket that is still connecting, already shutting down or not TCP.
        if (socket.readyState === "open" && socket.localPort) socket.resetAndDestroy();
        else socket.destroy();
      }
    }
  }
  async function stop(): Promise<void> {
    if (!server.listening) return;
    const closed = once(server.close(), "close");
    cut();
    await closed;
  }
  return {
    port,
    get connections() {
      return accepted;
    },
    get open() {
      return connections.size;
    },
    get bytes() {
      return bytes;
    },
    cut,
    halfClose() {
      for (const { client } of connections) client.end();
    },
    after(more, action) {
      trigger = { at: bytes + more, action };
    },
    stall() {
      stalled = true;
    },
    strand() {
      lastStranded = accepted;
    },
    resume() {
      stalled = false;
      for (const { flushes } of connections) for (const flush of flushes) flush();
    },
    closeWhenIdle(ms) {
      idleMs = ms;
      for (const { client } of connections) client.setTimeout(ms);
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

/** Forwards data between two sockets, in order and `delayMs` late. Returns a function that sends the data now due. */
function forward(from: Socket, to: Socket, delayMs: number, isStalled: () => boolean): () => void {
  const queue: { due: number; bytes: number; deliver(): void }[] = [];
  let queuedBytes = 0;
  let timer: NodeJS.Timeout | undefined;

  function flush(): void {
    clearTimeout(timer);
    for (let next = queue[0]; next && !isStalled() && !to.writableNeedDrain; next = queue[0]) {
      const wait = next.due - performance.now();
      if (wait > 0) {
        timer = setTimeout(flush, wait).unref();
        break;
      }
      queue.shift();
      queuedBytes -= next.bytes;
      next.deliver();
    }
    if (queuedBytes > WINDOW_BYTES) from.pause();
    else from.resume();
  }
  function enqueue(bytes: number, deliver: () => void): void {
    queue.push({ due: performance.now() + delayMs, bytes, deliver });
    queuedBytes += bytes;
    flush();
  }

  from.on("data", (data) => enqueue(data.length, () => to.writableEnded || to.write(data)));
  from.on("end", () => enqueue(0, () => to.end()));
  from.on("error", () => enqueue(0, () => to.destroy()));
  to.on("drain", flush);
  return flush;
}
