import type { CommandListener, StartedCommand } from "@execenv/core";
import type { IncomingCall } from "../protocol/call.ts";
import type { CommandNews } from "../protocol/methods.ts";
import { sendValue } from "../protocol/values.ts";

const MAX_UNSENT_BYTES = 256 * 1024;
/** So that a flood of tiny chunks pauses the command too. */
const CHUNK_COST = 128;

/** Sends a command's output and news in order, and pauses the command while its caller has no credit for it. */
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

  follow(command: StartedCommand): void {
    this.#command = command;
    this.#tell({ event: "started" });
  }

  output(stream: "stdout" | "stderr", data: Uint8Array): void {
    if (this.#isClosed) return;
    const cost = data.length + CHUNK_COST;
    this.#account(cost);
    void this.#call.send(stream === "stdout" ? "bytes" : "stderr", data).then(() => this.#account(-cost));
  }

  exited(): void {
    this.hasExited = true;
    this.#tell({ event: "exited" });
  }

  close(): void {
    this.#isClosed = true;
  }

  #tell(news: CommandNews): void {
    if (!this.#isClosed) void sendValue(this.#call, news);
  }

  #account(bytes: number): void {
    const isPaused = (this.#unsent += bytes) > MAX_UNSENT_BYTES;
    if (isPaused === this.#isPaused || !this.#command || this.#isClosed) return;
    this.#isPaused = isPaused;
    this.#command.setPaused(isPaused);
  }
}
