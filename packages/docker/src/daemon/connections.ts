import { Agent, type ClientRequest } from "node:http";
import { connect, isIP } from "node:net";
import type { Duplex } from "node:stream";
import { connect as connectTls } from "node:tls";
import type { Endpoint } from "./discovery.ts";
import { openSshTunnel } from "./ssh-tunnel.ts";

/** Long enough for a burst of requests to share a handshake, and too short for a proxy to drop it as idle. */
const REUSE_WITHIN_MS = 1000;
/** Linux takes whole seconds, and no more than this. */
const MAX_TCP_KEEP_ALIVE_MS = 32_767_000;

/** Every connection to one daemon, those that an exec has taken over included. */
export class Connections extends Agent {
  readonly #endpoint: Endpoint;
  readonly #keepAliveMs: number;
  readonly #open: Set<Duplex> = new Set();
  readonly #idleTimers: WeakMap<Duplex, NodeJS.Timeout> = new WeakMap();

  constructor(endpoint: Endpoint, keepAliveMs: number) {
    super({ keepAlive: true });
    this.#endpoint = endpoint;
    this.#keepAliveMs = keepAliveMs;
  }

  override createConnection(): Duplex {
    const connection = this.#dial();
    this.#open.add(connection);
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

  /** Ends those that are open. New ones can follow. */
  cut(error?: Error): void {
    for (const connection of this.#open) connection.destroy(error);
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
