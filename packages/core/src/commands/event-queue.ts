import type { CommandEvent } from "../contract/shell.ts";

/** What an event costs beside its bytes, so that a flood of tiny chunks also slows the command. */
const EVENT_OVERHEAD_BYTES = 128;

/** A command's events on their way to its one reader. */
export class EventQueue {
  readonly #reportBacklog: (bytes: number) => void;
  #events: CommandEvent[] = [];
  #backlog: number = 0;
  #discarding: boolean = false;
  #wake: (() => void)[] = [];

  constructor(reportBacklog: (bytes: number) => void) {
    this.#reportBacklog = reportBacklog;
  }

  push(event: CommandEvent): void {
    if (this.#discarding && "data" in event) return;
    this.#events.push(event);
    this.#account(weigh(event));
    for (const wake of this.#wake.splice(0)) wake();
  }

  /** The next event. The last one, an `exit` or `error`, is given to every call from then on. */
  async take(): Promise<CommandEvent> {
    let event = this.#events[0];
    for (; !event; event = this.#events[0]) await new Promise<void>((resolve) => this.#wake.push(resolve));
    if ("data" in event) this.#events.shift();
    this.#account(-weigh(event));
    return event;
  }

  /** Drops the output that waits, and all that is to come. */
  discardOutput(): void {
    this.#discarding = true;
    this.#events = this.#events.filter((event) => !("data" in event));
    this.#account(-this.#backlog);
  }

  #account(bytes: number): void {
    this.#backlog += bytes;
    this.#reportBacklog(this.#backlog);
  }
}

function weigh(event: CommandEvent): number {
  return "data" in event ? event.data.length + EVENT_OVERHEAD_BYTES : 0;
}
