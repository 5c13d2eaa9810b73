import { Agent, type ClientRequest } from "node:http";
import { connect, isIP, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import type { Endpoint } from "./discovery.ts";
import { openSshTunnel } from "./ssh-tunnel.ts";

/** Long enough for a burst of requests to share a handshake, and too short for a proxy to drop it as idle. */
const REUSE_WITHIN_MS = 1000;
/** Linux takes whole seconds, and no more than this. */
const MAX_TCP_KEEP_ALIVE_MS = 32_767_000;

/** Connections to one daemon, those that an exec has taken over included. */
export class Connections extends Agent {
  readonly #endpoint: Endpoint;
  readonly #keepAliveMs: number;
  /** Each with the time at which it was dialled. */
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
    // For a moment after an upgrade, a connection has no other listener.
    connection.on("error", () => {});
    connection.on("close", () => {
      this.#open.delete(connection);
      clearTimeout(this.#idleTimers.get(connection));
    });
    return connection;
  }

  override keepSocketAlive(connection: Duplex): boolean {
    const timer = setTimeout(() => connection.destroy(), REUSE_WITHIN_MS);
    this.#idleTimers.set(connection, timer);
    return true;
  }

  override reuseSocket(connection: Duplex, request: ClientRequest): void {
    super.reuseSocket(connection, request);
    clearTimeout(this.#idleTimers.get(connection));
  }

  /** Ends those that are open, but for those that were dialled after `since` and have had an answer. New ones can follow. */
  cut(error?: Error, since: number = Number.POSITIVE_INFINITY): void {
    for (const [connection, dialled] of this.#open) {
      if (!(dialled > since && connection instanceof Socket && connection.bytesRead > 0)) connection.destroy(error);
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

/** Connections that may rest for any time, and never keep the process alive. None of them goes through ssh. */
export class ProbeConnections extends Connections {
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
