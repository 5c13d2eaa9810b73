import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { settledWithin } from "@execenv/core/adapter";
import { temporaryFailure, toResult } from "@execenv/core/internal";
import { WebSocketServer } from "ws";
import { retryableFailure } from "../errors.ts";
import { MAX_FRAME_BYTES } from "../protocol/frames.ts";
import { PeerSocket } from "../protocol/peer-socket.ts";
import { acceptDevice } from "./accept-device.ts";
import { acceptEnv } from "./accept-env.ts";
import { shuttingDown } from "./errors.ts";
import { noSuchRoute } from "./requests.ts";
import { rejectUpgrade } from "./responses.ts";
import type { HubState } from "./state.ts";

const HANDSHAKE_TIMEOUT_MS = 15_000;
/** The limits on executor connections that have not yet authenticated. */
const MAX_UNAUTHENTICATED = { perAddress: 64, total: 1024 };

/** Accepts the hub's WebSocket connections, runs their handshakes, and tracks them until they close. */
export class PeerConnections {
  readonly #state: HubState;
  readonly #limit: number;
  readonly #peers: Set<PeerSocket> = new Set();
  /** Executor connections that have not yet authenticated, oldest first, with their remote addresses. */
  readonly #unauthenticated: Map<PeerSocket, string | undefined> = new Map();
  readonly #server: WebSocketServer = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    perMessageDeflate: false,
    maxPayload: MAX_FRAME_BYTES,
  });

  constructor(state: HubState, limit: number) {
    this.#state = state;
    this.#limit = limit;
  }

  upgrade(route: string, request: IncomingMessage, socket: Socket, head: Buffer): void {
    try {
      this.#state.checks.requireTls(request);
      if (route !== "device" && route !== "env") throw noSuchRoute();
      const principal = route === "env" ? this.#state.checks.authenticate(request) : undefined;
      const address = socket.remoteAddress;
      if (this.#peers.size >= this.#limit) {
        const message = "The hub has too many connections. Try again later, or raise its maxConnections.";
        throw retryableFailure("device.busy", message);
      }
      this.#server.handleUpgrade(request, socket, head, (webSocket) => {
        const peer = new PeerSocket(webSocket, socket);
        if (!principal) this.#addUnauthenticated(peer, address);
        void this.#track(peer, address, () =>
          principal ? acceptEnv(this.#state, principal, peer) : acceptDevice(this.#state, peer),
        );
      });
    } catch (thrown) {
      rejectUpgrade(socket, thrown);
    }
  }

  async close(): Promise<void> {
    for (const peer of this.#peers) peer.close(shuttingDown());
    await Promise.all([...this.#peers].map(({ closed }) => closed));
  }

  async #track(peer: PeerSocket, address: string | undefined, handshake: () => Promise<void>): Promise<void> {
    this.#peers.add(peer);
    const pending = toResult(handshake);
    const inTime = await settledWithin(pending, HANDSHAKE_TIMEOUT_MS);
    const outcome = inTime ? await pending : undefined;
    if (outcome?.ok) this.#unauthenticated.delete(peer);
    else {
      const error =
        outcome?.error ?? temporaryFailure("timeout", `The handshake took over ${HANDSHAKE_TIMEOUT_MS} ms.`);
      this.#state.logger.warn(`Rejected a connection from ${address}. ${error.message}`);
      peer.close(error);
    }
    await peer.closed;
    this.#peers.delete(peer);
    this.#unauthenticated.delete(peer);
  }

  /** At a limit, drops the oldest connection. Refusing the newest would let idle sockets lock out real executors. */
  #addUnauthenticated(peer: PeerSocket, address: string | undefined): void {
    const all = [...this.#unauthenticated.set(peer, address).keys()];
    const sameAddress = all.filter((each) => this.#unauthenticated.get(each) === address);
    const { perAddress, total } = MAX_UNAUTHENTICATED;
    const [oldest] = sameAddress.length > perAddress ? sameAddress : all.length > total ? all : [];
    if (!oldest) return;
    this.#unauthenticated.delete(oldest);
    oldest.destroy(retryableFailure("device.busy", "Too many executors are dialling in at once."));
  }
}
