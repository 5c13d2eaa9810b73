import { violation } from "../errors.ts";
import { type Frame, MAX_DATA_BYTES } from "./frames.ts";
import { costOf, WINDOW_BYTES } from "./inbox.ts";
import type { Wire } from "./wire.ts";

/** A call sends this much without waiting its turn, so a small one passes the transfers. */
const HEAD_START_BYTES = 16 * 1024;

/** What a call has yet to send, in order, as its credit and the socket allow. */
export class Outbox {
  readonly #wire: Wire;
  readonly #queue: { frame: Frame; sent: () => void }[] = [];
  #credit: number = WINDOW_BYTES;
  #spent: number = 0;
  #dropping: boolean = false;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** Resolves when the frame has been copied to the socket, or dropped. Data may have any length. */
  send(frame: Frame): Promise<void> {
    return new Promise((sent) => {
      if (this.#dropping) sent();
      else if (this.#queue.push({ frame, sent }) === 1) this.#pump();
    });
  }

  grant(amount: number): void {
    if ((this.#credit += amount) > WINDOW_BYTES) throw violation("credit for data that it never got");
    this.#pump();
  }

  /** Drops what waits, and what is to come. */
  drop(): void {
    this.#dropping = true;
    for (const { sent } of this.#queue.splice(0)) sent();
  }

  readonly #pump = (): void => {
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      const [frame, rest] = split(next.frame);
      if (frame.type === "data" && !this.#pay(costOf(frame.bytes))) return;
      this.#wire.send(frame);
      if (rest) next.frame = rest;
      else this.#queue.shift()?.sent();
    }
  };

  #pay(cost: number): boolean {
    if (cost > this.#credit) return false;
    if (this.#spent + cost > HEAD_START_BYTES && this.#wire.congested) {
      this.#wire.whenRoom(this.#pump);
      return false;
    }
    this.#credit -= cost;
    this.#spent += cost;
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
