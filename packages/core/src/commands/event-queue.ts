import type { CommandEvent } from "../contract/shell.ts";

/** Counted for each event on top of its data, so that a flood of tiny chunks also causes back-pressure. */
const EVENT_OVERHEAD_BYTES = 128;

/** Buffers a command's events until its reader takes them, and reports how many bytes are buffered. */
export class EventQueue {
  readonly #reportBacklog: (bytes: number) => void;
  #events: CommandEvent[] = [];
  #backlog: number = 0;
  #discarding: boolean = false;
  #waitingReaders: (() => void)[] = [];

  constructor(reportBacklog: (bytes: number) => void) {
    this.#reportBacklog = reportBacklog;
  }

  push(event: CommandEvent): void {
    if (this.#discarding && "data" in event) return;
    this.#events.push(event);
    this.#addToBacklog(sizeOf(event));
    for (const wake of this.#waitingReaders.splice(0)) wake();
  }

  /** Waits for the next event. The final `exit` or `error` stays in the queue, so every later call returns it again. */
  async take(): Promise<CommandEvent> {
    let event = this.#events[0];
    for (; !event; event = this.#events[0]) await new Promise<void>((resolve) => this.#waitingReaders.push(resolve));
    if ("data" in event) this.#events.shift();
    this.#addToBacklog(-sizeOf(event));
    return event;
  }

  /** Drops the buffered output, and all future output. */
  discardOutput(): void {
    this.#discarding = true;
    this.#events = this.#events.filter((event) => !("data" in event));
    this.#addToBacklog(-this.#backlog);
  }

  #addToBacklog(bytes: number): void {
    this.#backlog += bytes;
    this.#reportBacklog(this.#backlog);
  }
}

function sizeOf(event: CommandEvent): number {
  return "data" in event ? event.data.length + EVENT_OVERHEAD_BYTES : 0;
}
