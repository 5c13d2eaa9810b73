import type { IncomingMessage } from "node:http";
import { TLSSocket } from "node:tls";
import { failure, isLoopback } from "@execenv/core/adapter";
import { forNow } from "../errors.ts";
import { hashOf } from "./records.ts";
import type { Asker } from "./state.ts";
import type { HubOptions } from "./types.ts";

const MAX_FAILED_ENROLMENTS = 10;
const ENROLMENT_PERIOD_MS = 60_000;
const MAX_ADDRESSES = 10_000;

/** What a request must pass before the hub looks at it. */
export class Gate {
  /** By the hash of their token, so that the time of a look-up says nothing about one. */
  readonly #clients: ReadonlyMap<string, Asker>;
  readonly #behindTlsProxy: boolean;
  #enrolments: Map<string, number> = new Map();
  #periodEnd: number = 0;

  constructor({ clients = [], behindTlsProxy = false }: HubOptions) {
    this.#clients = new Map(clients.map(({ token, ...asker }) => [hashOf(token), asker]));
    this.#behindTlsProxy = behindTlsProxy;
  }

  requireTls({ socket }: IncomingMessage): void {
    // A Unix socket has no address and no port, and is as local as loopback. One that was reset has a port.
    const isLocal = isLoopback(socket.remoteAddress ?? "") || (socket.localPort === undefined && !socket.destroyed);
    if (this.#behindTlsProxy || socket instanceof TLSSocket || isLocal) return;
    const message =
      "The hub takes plain connections on loopback only. Serve it over TLS, or tell it that a proxy does.";
    throw failure("device.tls_required", message);
  }

  authenticate({ headers }: IncomingMessage): Asker {
    const token = /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1];
    const asker = token && this.#clients.get(hashOf(token));
    if (!asker)
      throw failure("auth_failed", "The hub does not know this token. Ask its operator for a client's token.");
    return asker;
  }

  /** An attempt counts from its start, so that many at once get no further. One that succeeds is taken back. */
  async limitEnrolment<T>({ socket }: IncomingMessage, attempt: () => Promise<T>): Promise<T> {
    if (performance.now() >= this.#periodEnd) {
      this.#enrolments = new Map();
      this.#periodEnd = performance.now() + ENROLMENT_PERIOD_MS;
    }
    const counts = this.#enrolments;
    const address = socket.remoteAddress ?? "";
    const count = counts.get(address) ?? 0;
    if (count >= MAX_FAILED_ENROLMENTS || counts.size >= MAX_ADDRESSES) {
      throw forNow("device.rate_limited", "Too many enrolments have failed. Try again in a minute.");
    }
    counts.set(address, count + 1);
    const result = await attempt();
    const left = (counts.get(address) ?? 1) - 1;
    if (left > 0) counts.set(address, left);
    else counts.delete(address);
    return result;
  }
}
