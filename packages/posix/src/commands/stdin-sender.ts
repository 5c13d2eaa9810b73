import { Batcher } from "../protocol/batcher.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";

const NO_BYTES = new Uint8Array();

/** Sends a command's stdin as frames to the shell's `feed_stdin`. Each frame waits for the previous one's acknowledgement. */
export class StdinSender {
  framesSent: number = 0;
  readonly #shell: EngineShell;
  readonly #batcher: Batcher = new Batcher((payload) => this.#sendFrame(payload, "more"));
  /** Set while a frame is in flight. It resolves when the shell acknowledges that frame. */
  #pendingAck: Promise<void> | undefined;
  #resolveAck: () => void = () => {};
  #state: "open" | "closed" | "discarding" = "open";
  #flushWanted: boolean = false;

  /** With `blocked`, the first frame is not sent until `acknowledge` has been called once. */
  constructor(shell: EngineShell, blocked: boolean) {
    this.#shell = shell;
    if (blocked) void this.#expectAck();
  }

  write(data: Uint8Array): Promise<void> {
    return this.#batcher.add(data);
  }

  /** Ends the input after the earlier writes and `rest`. It does not wait for the command to read them. */
  close(rest: Uint8Array = NO_BYTES): void {
    void this.#batcher.flush().then(() => this.#sendFrame(rest, "last"));
  }

  /**
   * Sends an empty frame, whose acknowledgement releases output that was delayed as the possible start of a record.
   * Otherwise an interactive command could wait forever for an answer to bytes that its reader has not received.
   */
  flushOutput(): void {
    if (this.#pendingAck) this.#flushWanted = true;
    else void this.#sendFrame(NO_BYTES, "more");
  }

  acknowledge(): void {
    this.#pendingAck = undefined;
    this.#resolveAck();
    if (!this.#flushWanted) return;
    this.#flushWanted = false;
    this.flushOutput();
  }

  /** Drops all further input, because the command has closed its stdin or has ended. */
  discardInput(): void {
    this.#state = "discarding";
    this.acknowledge();
  }

  /** Call this when the command has ended. Returns false if the shell may have unread input, and so cannot be reused. */
  finish(): boolean {
    const inSync = this.#state !== "discarding" && !this.#pendingAck;
    if (inSync && this.#state === "open") this.#shell.send("0 last");
    this.discardInput();
    return inSync;
  }

  async #sendFrame(payload: Uint8Array, more: "more" | "last"): Promise<void> {
    while (this.#pendingAck) await this.#pendingAck;
    if (this.#state !== "open") return;
    if (more === "last") this.#state = "closed";
    const ack = this.#expectAck();
    this.framesSent++;
    this.#shell.send(`${payload.length} ${more}`, payload);
    await ack;
  }

  #expectAck(): Promise<void> {
    this.#pendingAck = new Promise<void>((resolve) => (this.#resolveAck = resolve));
    return this.#pendingAck;
  }
}
