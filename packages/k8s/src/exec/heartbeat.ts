import type { WebSocket } from "ws";

const MAX_SILENT_BEATS = 3;
/** Up to this much input fits in the pipes to a program that is not reading, and so cannot block the server. */
const PIPE_CAPACITY_BYTES = 16 * 1024;
const EMPTY_MESSAGE = Buffer.alloc(0);

export interface HeartbeatOptions {
  intervalMs: number;
  /** Whether other connections have worked since that time. Asked if this one is silent but may be just blocked. */
  otherConnectionsWork(since: number): Promise<boolean>;
  reportStall(): void;
}

/** Pings over an exec's WebSocket, to keep an idle connection open and to detect one that has stalled. */
export class Heartbeat {
  readonly #socket: WebSocket;
  readonly #options: HeartbeatOptions;
  readonly #onStall: () => void;
  readonly #timer: NodeJS.Timeout;
  /** Ticks are counted instead of elapsed time, so that a blocked event loop counts as one missed interval at most. */
  #silentBeats: number = 0;
  #lastActivityAt: number = performance.now();
  #pendingProbes: (() => void)[] = [];
  #bytesSent: number = 0;
  #bytesPinged: number = 0;
  #bytesConfirmed: number = 0;

  constructor(socket: WebSocket, options: HeartbeatOptions, onStall: () => void) {
    this.#socket = socket;
    this.#options = options;
    this.#onStall = onStall;
    this.#timer = setInterval(() => void this.#beat(), options.intervalMs).unref();
    socket.on("close", () => {
      clearInterval(this.#timer);
      this.#resolveProbes();
    });
    socket.on("pong", (data) => {
      this.#recordActivity();
      this.#bytesConfirmed = Number(data.toString()) || this.#bytesConfirmed;
    });
    socket.on("message", () => {
      this.#recordActivity();
      // Postpone the next ping while output arrives. The server closes its socket once it has written everything, and a
      // ping would then cause a TCP reset that discards the output still in transit.
      this.#timer.refresh();
      if (this.#bytesSent - this.#bytesPinged > PIPE_CAPACITY_BYTES) this.#ping();
    });
  }

  recordSent(bytes: number): void {
    this.#bytesSent += bytes;
  }

  /** Sends a ping, and resolves when the connection answers, stalls or closes. Skipped if no pong could arrive now. */
  probe(): Promise<void> | undefined {
    if (this.#mayBeBlockedOnInput || this.#socket.isPaused) return undefined;
    this.#ping();
    return new Promise((resolve) => this.#pendingProbes.push(resolve));
  }

  /** The server reads messages in order, so it answers no ping while it waits for the program to read earlier input. */
  get #mayBeBlockedOnInput(): boolean {
    return this.#bytesSent - this.#bytesConfirmed > PIPE_CAPACITY_BYTES;
  }

  #resolveProbes(): void {
    for (const resolve of this.#pendingProbes.splice(0)) resolve();
  }

  #recordActivity(): void {
    this.#resolveProbes();
    this.#silentBeats = 0;
    this.#lastActivityAt = performance.now();
  }

  #ping(): void {
    this.#bytesPinged = this.#bytesSent;
    this.#socket.ping(String(this.#bytesSent));
  }

  async #beat(): Promise<void> {
    this.#ping();
    // The server's idle timeout ignores pings, so also send an empty message, which resets it and has no other effect.
    this.#socket.send(EMPTY_MESSAGE);
    // A paused socket reads no pongs.
    if (this.#socket.isPaused) this.#silentBeats = 0;
    if (this.#silentBeats++ !== MAX_SILENT_BEATS) return;
    const mayBeBlockedOnInput = this.#mayBeBlockedOnInput;
    if (mayBeBlockedOnInput && (await this.#options.otherConnectionsWork(this.#lastActivityAt))) this.#silentBeats = 0;
    if (this.#silentBeats <= MAX_SILENT_BEATS) return;
    if (!mayBeBlockedOnInput) this.#options.reportStall();
    this.#onStall();
    this.#resolveProbes();
  }
}
