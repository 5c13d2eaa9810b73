import type { WebSocket } from "ws";

const MAX_SILENT_BEATS = 3;
/** Less input than this fits in the pipes to a program that is not reading. */
const BACKLOG_BYTES = 16 * 1024;
const NOTHING = Buffer.alloc(0);

export interface HeartbeatOptions {
  intervalMs: number;
  /** For a connection that cannot answer for itself: whether the others have worked since it was last heard. */
  othersWork(since: number): Promise<boolean>;
  noteStall(): void;
}

/** Keeps a quiet connection open, and finds out when one has stalled. */
export class Heartbeat {
  readonly #socket: WebSocket;
  readonly #options: HeartbeatOptions;
  readonly #onStall: () => void;
  readonly #timer: NodeJS.Timeout;
  /** Counted, not timed, so that a blocked event loop costs one beat at most. */
  #silentBeats: number = 0;
  #lastHeard: number = performance.now();
  #questions: (() => void)[] = [];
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
      this.#endQuestions();
    });
    socket.on("pong", (data) => {
      this.#hear();
      this.#bytesConfirmed = Number(data.toString()) || this.#bytesConfirmed;
    });
    socket.on("message", () => {
      this.#hear();
      // A server closes as soon as it has written all. A ping would then draw a reset, which drops what is on its way.
      this.#timer.refresh();
      if (this.#bytesSent - this.#bytesPinged > BACKLOG_BYTES) this.#ping();
    });
  }

  noteSent(bytes: number): void {
    this.#bytesSent += bytes;
  }

  /** Resolves when the connection has answered, stalled or closed. One that could not answer now is not asked. */
  question(): Promise<void> | undefined {
    if (this.#mayBeWaiting || this.#socket.isPaused) return undefined;
    this.#ping();
    return new Promise((resolve) => this.#questions.push(resolve));
  }

  /** The server answers pings in turn, so none while it waits for the program to take earlier input. */
  get #mayBeWaiting(): boolean {
    return this.#bytesSent - this.#bytesConfirmed > BACKLOG_BYTES;
  }

  #endQuestions(): void {
    for (const resolve of this.#questions.splice(0)) resolve();
  }

  #hear(): void {
    this.#endQuestions();
    this.#silentBeats = 0;
    this.#lastHeard = performance.now();
  }

  #ping(): void {
    this.#bytesPinged = this.#bytesSent;
    this.#socket.ping(String(this.#bytesSent));
  }

  async #beat(): Promise<void> {
    this.#ping();
    // The server's own idle limit heeds messages only, and it skips an empty one.
    this.#socket.send(NOTHING);
    // A paused socket reads no pongs.
    if (this.#socket.isPaused) this.#silentBeats = 0;
    if (this.#silentBeats++ !== MAX_SILENT_BEATS) return;
    const mayBeWaiting = this.#mayBeWaiting;
    if (mayBeWaiting && (await this.#options.othersWork(this.#lastHeard))) this.#silentBeats = 0;
    if (this.#silentBeats <= MAX_SILENT_BEATS) return;
    if (!mayBeWaiting) this.#options.noteStall();
    this.#onStall();
    this.#endQuestions();
  }
}
