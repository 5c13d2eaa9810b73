import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { settledWithin } from "@execenv/core/adapter";
import { temporaryFailure } from "@execenv/core/internal";
import { WebSocketServer } from "ws";
import { forNow, settle } from "../errors.ts";
import { MAX_FRAME_BYTES } from "../protocol/frames.ts";
import { Wire } from "../protocol/wire.ts";
import { admitDevice } from "./admit-device.ts";
import { admitEnv } from "./admit-env.ts";
import { refuseUpgrade } from "./answers.ts";
import type { Gate } from "./gate.ts";
import { shuttingDown } from "./refusals.ts";
import { noSuchRoute } from "./requests.ts";
import type { HubState } from "./state.ts";

const HANDSHAKE_LIMIT_MS = 15_000;
/** Of peers that have yet to prove who they are, from one address and from all. */
const MAX_STRANGERS = { each: 64, all: 1024 };

/** A hub's WebSockets, from their upgrade to their end. */
export class Sockets {
  readonly #state: HubState;
  readonly #gate: Gate;
  readonly #limit: number;
  readonly #wires: Set<Wire> = new Set();
  /** With their addresses. */
  readonly #strangers: Map<Wire, string | undefined> = new Map();
  readonly #server: WebSocketServer = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    perMessageDeflate: false,
    maxPayload: MAX_FRAME_BYTES,
  });

  constructor(state: HubState, gate: Gate, limit: number) {
    this.#state = state;
    this.#gate = gate;
    this.#limit = limit;
  }

  upgrade(route: string, request: IncomingMessage, socket: Socket, head: Buffer): void {
    try {
      this.#gate.requireTls(request);
      if (route !== "device" && route !== "env") throw noSuchRoute();
      const asker = route === "env" ? this.#gate.authenticate(request) : undefined;
      const address = socket.remoteAddress;
      if (this.#wires.size >= this.#limit) {
        throw forNow("device.busy", "The hub has too many connections. Try again later, or raise its maxConnections.");
      }
      this.#server.handleUpgrade(request, socket, head, (webSocket) => {
        const wire = new Wire(webSocket, socket);
        if (!asker) this.#addStranger(wire, address);
        void this.#follow(wire, address, () =>
          asker ? admitEnv(this.#state, asker, wire) : admitDevice(this.#state, wire),
        );
      });
    } catch (thrown) {
      refuseUpgrade(socket, thrown);
    }
  }

  async close(): Promise<void> {
    for (const wire of this.#wires) wire.close(shuttingDown());
    await Promise.all([...this.#wires].map(({ closed }) => closed));
  }

  async #follow(wire: Wire, address: string | undefined, admit: () => Promise<void>): Promise<void> {
    this.#wires.add(wire);
    const admission = settle(admit);
    const inTime = await settledWithin(admission, HANDSHAKE_LIMIT_MS);
    const outcome = inTime ? await admission : undefined;
    if (outcome?.ok) this.#strangers.delete(wire);
    else {
      const error = outcome?.error ?? temporaryFailure("timeout", `The handshake took over ${HANDSHAKE_LIMIT_MS} ms.`);
      this.#state.logger.warn(`Turned away a connection from ${address}. ${error.message}`);
      wire.close(error);
    }
    await wire.closed;
    this.#wires.delete(wire);
    this.#strangers.delete(wire);
  }

  /** The oldest makes room, or a few silent sockets could keep out every executor that shares their address. */
  #addStranger(wire: Wire, address: string | undefined): void {
    const all = [...this.#strangers.set(wire, address).keys()];
    const neighbours = all.filter((each) => this.#strangers.get(each) === address);
    const [oldest] = neighbours.length > MAX_STRANGERS.each ? neighbours : all.length > MAX_STRANGERS.all ? all : [];
    if (!oldest) return;
    this.#strangers.delete(oldest);
    oldest.cut(forNow("device.busy", "Too many executors are dialling in at once."));
  }
}
