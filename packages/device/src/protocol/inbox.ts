import type { EnvError } from "@execenv/core";
import { violation } from "../errors.ts";
import type { Part } from "./frames.ts";

/** How much of one direction of a call may be on its way or unread. */
export const WINDOW_BYTES: number = 1024 * 1024;
/** What a frame costs beside its bytes, so that a flood of tiny ones is bounded too. */
const FRAME_COST = 128;

export function costOf(bytes: Uint8Array): number {
  return bytes.length + FRAME_COST;
}

/** What a call has received. The sender gets credit for it as it is read, so a slow reader slows only its own call. */
export class Inbox {
  readonly #grant: (amount: number) => void;
  #parts: Part[] = [];
  #allowed: number = WINDOW_BYTES;
  #owed: number = 0;
  #end: EnvError | "whole" | undefined;
  #discarding: boolean = false;
  #wake: () => void = () => {};

  constructor(grant: (amount: number) => void) {
    this.#grant = grant;
  }

  push(part: Part): void {
    if (this.#end === "whole") throw violation("data after its end");
    if ((this.#allowed -= costOf(part.bytes)) < 0) throw violation("more data than it had credit for");
    if (this.#discarding) this.#repay(part);
    else this.#parts.push(part);
    this.#wake();
  }

  /** Ends it after the parts that it holds. The first end stands. */
  finish(error?: EnvError): void {
    this.#end ??= error ?? "whole";
    this.#wake();
  }

  /** Drops what it holds and what is to come. Input that was not read to its end never passes for whole. */
  discard(error: EnvError): void {
    this.#discarding = true;
    this.#end = error;
    for (const part of this.#parts.splice(0)) this.#repay(part);
    this.#wake();
  }

  /** The next part, or nothing at the end. It has one reader. */
  async read(): Promise<Part | undefined> {
    while (this.#parts.length === 0 && !this.#end) await new Promise<void>((resolve) => (this.#wake = resolve));
    const part = this.#parts.shift();
    if (part) this.#repay(part);
    else if (this.#end !== "whole") throw this.#end;
    return part;
  }

  #repay({ bytes }: Part): void {
    this.#owed += costOf(bytes);
    if (this.#owed < WINDOW_BYTES / 4) return;
    this.#allowed += this.#owed;
    this.#grant(this.#owed);
    this.#owed = 0;
  }
}
