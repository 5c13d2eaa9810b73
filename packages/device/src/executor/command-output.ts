import type { CommandListener, StartedCommand } from "@execenv/core";
import type { IncomingCall } from "../protocol/call.ts";
import type { CommandEvent } from "../protocol/methods.ts";
import { sendValue } from "../protocol/values.ts";

const MAX_UNSENT_BYTES = 256 * 1024;
/** Counted for each chunk on top of its length, so that many tiny chunks also pause the command. */
const CHUNK_OVERHEAD_BYTES = 128;

/** Sends a command's output and events in order, and pauses the command while flow control holds back its output. */
export class CommandOutput implements CommandListener {
  hasExited: boolean = false;
  readonly #call: IncomingCall;
  #command: StartedCommand | undefined;
  #unsent: number = 0;
  #isPaused: boolean = false;
  #isClosed: boolean = false;

  constructor(call: IncomingCall) {
    this.#call = call;
  }

  started(command: StartedCommand): void {
    this.#command = command;
    this.#sendEvent({ event: "started" });
  }

  output(stream: "stdout" | "stderr", data: Uint8Array): void {
    if (this.#isClosed) return;
    const cost = data.length + CHUNK_OVERHEAD_BYTES;
    this.#addUnsent(cost);
    void this.#call.send(stream === "stdout" ? "bytes" : "stderr", data).then(() => this.#addUnsent(-cost));
  }

  exited(): void {
    this.hasExited = true;
    this.#sendEvent({ event: "exited" });
  }

  close(): void {
    this.#isClosed = true;
  }

  #sendEvent(event: CommandEvent): void {
    if (!this.#isClosed) void sendValue(this.#call, event);
  }

  #addUnsent(bytes: number): void {
    const isPaused = (this.#unsent += bytes) > MAX_UNSENT_BYTES;
    if (isPaused === this.#isPaused || !this.#command || this.#isClosed) return;
    this.#isPaused = isPaused;
    this.#command.setPaused(isPaused);
  }
}
