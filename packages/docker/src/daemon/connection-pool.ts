import { Agent, type ClientRequest } from "node:http";
import { connect, isIP, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import type { Endpoint } from "./discovery.ts";
import { openSshTunnel } from "./ssh-tunnel.ts";

/** Long enough for a burst of requests to reuse a connection, and too short for a proxy to drop it as idle. */
const IDLE_TIMEOUT_MS = 1000;
/** Linux's maximum for the TCP keep-alive time. */
const MAX_TCP_KEEP_ALIVE_MS = 32_767_000;

/** An HTTP agent for one daemon. It also tracks the connections upgraded for execs, so that it can close them. */
export class ConnectionPool extends Agent {
  readonly #endpoint: Endpoint;
  readonly #keepAliveMs: number;
  /** Maps each open connection to the time when it was opened. */
  readonly #open: Map<Duplex, number> = new Map();
  readonly #idleTimers: WeakMap<Duplex, NodeJS.Timeout> = new WeakMap();

  constructor(endpoint: Endpoint, keepAliveMs: number) {
    super({ keepAlive: true });
    this.#endpoint = endpoint;
    this.#keepAliveMs = keepAliveMs;
  }

  override createConnection(): Duplex {
    const connection = this.#dial();
    this.#open.set(connection, performance.now());
    // Right after an upgrade the connection has no other error listener, and an error would crash the process.
    connection.on("error", () => {});
    connection.on("close", () => {
      this.#open.delete(connection);
      clearTimeout(this.#idleTimers.get(connection));
    });
    return connection;
  }

  override keepSocketAlive(connection: Duplex): boolean {
    const timer = setTimeout(() => connection.destroy(), IDLE_TIMEOUT_MS);
    this.#idleTimers.set(connection, timer);
    return true;
  }

  override reuseSocket(connection: Duplex, request: ClientRequest): void {
    super.reuseSocket(connection, request);
    clearTimeout(this.#idleTimers.get(connection));
  }

  /** Destroys all connections, except those opened after `since` that have received data. The pool stays usable. */
  destroyConnections(error?: Error, since: number = Number.POSITIVE_INFINITY): void {
    for (const [connection, openedAt] of this.#open) {
      if (!(openedAt > since && connection instanceof Socket && connection.bytesRead > 0)) connection.destroy(error);
    }
  }

  #dial(): Duplex {
    const { address, tls } = this.#endpoint;
    if (address.protocol === "ssh") return openSshTunnel(address, this.#keepAliveMs);
    if (address.protocol === "socket") return connect({ path: address.path });
    const { host, port } = address;
    const socket = tls
      ? connectTls({ host, port, ...tls, ...(isIP(host) ? {} : { servername: host }) })
      : connect({ host, port });
    return socket
      .setNoDelay(true)
      .setKeepAlive(true, Math.min(Math.max(this.#keepAliveMs, 1000), MAX_TCP_KEEP_ALIVE_MS));
  }
}

/** The pool for health probes, whose connections never time out or keep Node running. Not used over ssh. */
export class ProbeConnectionPool extends ConnectionPool {
  override createConnection(): Duplex {
    return (super.createConnection() as Socket).unref();
  }

  override keepSocketAlive(): boolean {
    return true;
  }

  override reuseSocket(connection: Duplex, request: ClientRequest): void {
    super.reuseSocket(connection, request);
    (connection as Socket).unref();
  }
}
