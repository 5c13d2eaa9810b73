import type { IncomingMessage } from "node:http";
import { TLSSocket } from "node:tls";
import { failure, isLoopback } from "@execenv/core/adapter";
import { retryableFailure } from "../errors.ts";
import type { HubClient, HubOptions } from "./options.ts";
import { hashOf } from "./records.ts";

const MAX_FAILED_ENROLMENTS = 10;
const ENROLMENT_PERIOD_MS = 60_000;
const MAX_ADDRESSES = 10_000;

/** The identity behind a request. Code that calls the hub object directly is an admin without a name. */
export type Principal = Partial<Omit<HubClient, "token">>;

/** The checks that come before a request is handled: TLS, the client's token, and the rate limit on enrolments. */
export class RequestChecks {
  /** Clients by the hash of their token, so that the timing of a lookup reveals nothing about a valid token. */
  readonly #clients: ReadonlyMap<string, Principal>;
  readonly #behindTlsProxy: boolean;
  #attemptsByAddress: Map<string, number> = new Map();
  #periodEnd: number = 0;

  constructor({ clients = [], behindTlsProxy = false }: HubOptions) {
    this.#clients = new Map(clients.map(({ token, ...principal }) => [hashOf(token), principal]));
    this.#behindTlsProxy = behindTlsProxy;
  }

  requireTls({ socket }: IncomingMessage): void {
    // A Unix socket, which is local, has neither address nor port. A reset TCP socket has no address but has a port.
    const isLocal = isLoopback(socket.remoteAddress ?? "") || (socket.localPort === undefined && !socket.destroyed);
    if (this.#behindTlsProxy || socket instanceof TLSSocket || isLocal) return;
    const message =
      "The hub takes plain connections on loopback only. Serve it over TLS, or tell it that a proxy does.";
    throw failure("device.tls_required", message);
  }

  authenticate({ headers }: IncomingMessage): Principal {
    const token = /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1];
    const principal = token && this.#clients.get(hashOf(token));
    if (!principal)
      throw failure("auth_failed", "The hub does not know this token. Ask its operator for a client's token.");
    return principal;
  }

  /** Rate-limits failed enrolments by address. An attempt counts until it succeeds, so parallel guesses count too. */
  async limitEnrolment<T>({ socket }: IncomingMessage, attempt: () => Promise<T>): Promise<T> {
    if (performance.now() >= this.#periodEnd) {
      this.#attemptsByAddress = new Map();
      this.#periodEnd = performance.now() + ENROLMENT_PERIOD_MS;
    }
    const counts = this.#attemptsByAddress;
    const address = socket.remoteAddress ?? "";
    const count = counts.get(address) ?? 0;
    if (count >= MAX_FAILED_ENROLMENTS || counts.size >= MAX_ADDRESSES) {
      throw retryableFailure("device.rate_limited", "Too many enrolments have failed. Try again in a minute.");
    }
    counts.set(address, count + 1);
    const result = await attempt();
    const left = (counts.get(address) ?? 1) - 1;
    if (left > 0) counts.set(address, left);
    else counts.delete(address);
    return result;
  }
}
