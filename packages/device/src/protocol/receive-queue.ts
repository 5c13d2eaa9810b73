import type { EnvError } from "@execenv/core";
import { protocolError } from "../errors.ts";
import type { Part } from "./frames.ts";

/** The flow-control window: how many bytes in one direction of a call may be in transit or unread. */
export const WINDOW_BYTES: number = 1024 * 1024;
/** The credit that a data frame uses on top of its length, so that the number of tiny frames is limited too. */
const FRAME_OVERHEAD_BYTES = 128;

export function creditCost(bytes: Uint8Array): number {
  return bytes.length + FRAME_OVERHEAD_BYTES;
}

/** A call's unread data. Reading it returns credit to the sender, so a slow reader slows down only its own call. */
export class ReceiveQueue {
  readonly #sendCredit: (amount: number) => void;
  #parts: Part[] = [];
  #senderCredit: number = WINDOW_BYTES;
  #creditToReturn: number = 0;
  #end: EnvError | "complete" | undefined;
  #discarding: boolean = false;
  #wake: () => void = () => {};

  constructor(sendCredit: (amount: number) => void) {
    this.#sendCredit = sendCredit;
  }

  push(part: Part): void {
    if (this.#end === "complete") throw protocolError("data after its end");
    if ((this.#senderCredit -= creditCost(part.bytes)) < 0) throw protocolError("more data than it had credit for");
    if (this.#discarding) this.#returnCredit(part);
    else this.#parts.push(part);
    this.#wake();
  }

  /** Ends the stream after the buffered parts. If it has already ended, nothing changes. */
  finish(error?: EnvError): void {
    this.#end ??= error ?? "complete";
    this.#wake();
  }

  /** Drops buffered and future data, and makes `read` throw, so that a truncated stream never looks complete. */
  discard(error: EnvError): void {
    this.#discarding = true;
    this.#end = error;
    for (const part of this.#parts.splice(0)) this.#returnCredit(part);
    this.#wake();
  }

  /** Returns the next part, or `undefined` at the end of the stream. Only one `read` may be pending at a time. */
  async read(): Promise<Part | undefined> {
    while (this.#parts.length === 0 && !this.#end) await new Promise<void>((resolve) => (this.#wake = resolve));
    const part = this.#parts.shift();
    if (part) this.#returnCredit(part);
    else if (this.#end !== "complete") throw this.#end;
    return part;
  }

  #returnCredit({ bytes }: Part): void {
    this.#creditToReturn += creditCost(bytes);
    if (this.#creditToReturn < WINDOW_BYTES / 4) return;
    this.#senderCredit += this.#creditToReturn;
    this.#sendCredit(this.#creditToReturn);
    this.#creditToReturn = 0;
  }
}
