import { protocolError } from "../errors.ts";
import { type Frame, MAX_DATA_BYTES } from "./frames.ts";
import type { PeerSocket } from "./peer-socket.ts";
import { creditCost, WINDOW_BYTES } from "./receive-queue.ts";

/** A call may send this much even if the socket is congested, so that small calls overtake large transfers. */
const PRIORITY_BYTES = 16 * 1024;

/** A call's unsent frames. They are sent in order, when the call has credit and the socket is not congested. */
export class SendQueue {
  readonly #peer: PeerSocket;
  readonly #queue: { frame: Frame; sent: () => void }[] = [];
  #credit: number = WINDOW_BYTES;
  #totalSent: number = 0;
  #dropping: boolean = false;

  constructor(peer: PeerSocket) {
    this.#peer = peer;
  }

  /** Resolves when the frame has been written to the socket, or dropped. Long data is split into several frames. */
  send(frame: Frame): Promise<void> {
    return new Promise((sent) => {
      if (this.#dropping) sent();
      else if (this.#queue.push({ frame, sent }) === 1) this.#sendQueued();
    });
  }

  grant(amount: number): void {
    if ((this.#credit += amount) > WINDOW_BYTES) throw protocolError("credit for data that it never got");
    this.#sendQueued();
  }

  /** Drops all queued and future frames. */
  drop(): void {
    this.#dropping = true;
    for (const { sent } of this.#queue.splice(0)) sent();
  }

  readonly #sendQueued = (): void => {
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      const [frame, rest] = split(next.frame);
      if (frame.type === "data" && !this.#tryUseCredit(creditCost(frame.bytes))) return;
      this.#peer.send(frame);
      if (rest) next.frame = rest;
      else this.#queue.shift()?.sent();
    }
  };

  #tryUseCredit(cost: number): boolean {
    if (cost > this.#credit) return false;
    if (this.#totalSent + cost > PRIORITY_BYTES && this.#peer.congested) {
      this.#peer.onceDrained(this.#sendQueued);
      return false;
    }
    this.#credit -= cost;
    this.#totalSent += cost;
    return true;
  }
}

function split(frame: Frame): [first: Frame, rest?: Frame] {
  if (frame.type !== "data" || frame.bytes.length <= MAX_DATA_BYTES) return [frame];
  const channel = frame.channel === "value" ? "piece" : frame.channel;
  return [
    { ...frame, channel, bytes: frame.bytes.subarray(0, MAX_DATA_BYTES) },
    { ...frame, bytes: frame.bytes.subarray(MAX_DATA_BYTES) },
  ];
}
