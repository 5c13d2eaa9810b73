import type { Socket } from "node:net";

const CHUNK_BYTES = 32 * 1024;
const TERMINAL_CHUNK_BYTES = 16 * 1024;
const QUEUE_LIMIT = 64;

/** Receives a process's events as JSON. While any listener's `behind` is true, no listener gets events (back-pressure). */
export interface Listener {
  behind: boolean;
  data(event: string): void;
  /** No more output will come. */
  finished(): void;
}

/** Sends a process's output to the listeners that are attached at that moment. */
export class Output {
  readonly #pipes: Socket[];
  readonly #listeners = new Set<Listener>();
  readonly #queue: string[] = [];
  /** Settles when both pipes have closed, though events may still be queued. */
  readonly closed: Promise<unknown>;
  #isClosed = false;

  constructor(pipes: { stdout: Socket; stderr: Socket }, hasTerminal: boolean) {
    this.#pipes = [pipes.stdout, pipes.stderr];
    pipes.stdout.on("data", (bytes) => this.#take(hasTerminal ? "pty" : "stdout", bytes));
    pipes.stderr.on("data", (bytes) => this.#take("stderr", bytes));
    this.closed = Promise.all(this.#pipes.map((pipe) => new Promise((resolve) => pipe.on("close", resolve))));
    void this.closed.then(() => {
      this.#isClosed = true;
      this.flow();
    });
  }

  attach(listener: Listener): void {
    this.#listeners.add(listener);
    this.flow();
  }

  detach(listener: Listener): void {
    this.#listeners.delete(listener);
    this.flow();
  }

  /** Closes the pipes. Unread output is lost, and a process that writes to them gets SIGPIPE. */
  close(): void {
    for (const pipe of this.#pipes) pipe.destroy();
  }

  /** Sends queued events until a listener falls behind. Call it when a listener has caught up. */
  flow(): void {
    while (this.#queue.length > 0 && ![...this.#listeners].some(({ behind }) => behind)) {
      const event = this.#queue.shift() as string;
      for (const listener of this.#listeners) listener.data(event);
    }
    for (const pipe of this.#pipes) {
      if (this.#queue.length < QUEUE_LIMIT) pipe.resume();
      else pipe.pause();
    }
    if (!this.#isClosed || this.#queue.length > 0) return;
    for (const listener of this.#listeners) listener.finished();
    this.#listeners.clear();
  }

  #take(name: string, bytes: Buffer): void {
    if (this.#listeners.size === 0) return;
    const chunkBytes = name === "pty" ? TERMINAL_CHUNK_BYTES : CHUNK_BYTES;
    for (let at = 0; at < bytes.length; at += chunkBytes) {
      this.#queue.push(`{"data":{"${name}":"${bytes.toString("base64", at, at + chunkBytes)}"}}`);
    }
    this.flow();
  }
}
