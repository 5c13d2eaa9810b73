import { EnvError, type Logger } from "@execenv/core";
import { messageOf, printable } from "@execenv/core/adapter";
import { startSpan, type Tracer } from "./tracing.ts";
import type { EventDetails, EventFacts, LaneEvent } from "./types.ts";

export interface Listeners {
  onEvent: ((event: LaneEvent) => unknown) | undefined;
  tracer: Tracer | undefined;
  logger: Required<Logger>;
}

type Subject = Pick<EventFacts, "lane" | "envId" | "sessionId" | "labels">;

/** Ends what was begun, with its error if it has failed. Only the first call counts. */
export type End<Details> = (error: unknown, more?: Partial<Details>) => void;

/** Reports what happens to one env. A listener that fails changes nothing of that. */
export class Reporter {
  readonly #listeners: Listeners;
  readonly #subject: Subject;

  constructor(listeners: Listeners, subject: Subject) {
    this.#listeners = listeners;
    this.#subject = subject;
  }

  get isHeard(): boolean {
    return Boolean(this.#listeners.onEvent ?? this.#listeners.tracer);
  }

  begin<Type extends EventDetails["type"]>(details: EventDetails & { type: Type }): End<EventDetails & { type: Type }> {
    const { onEvent, tracer } = this.#listeners;
    const known: EventDetails = details;
    const [startedAt, start] = [Date.now(), performance.now()];
    const endSpan =
      tracer && this.#safely(() => startSpan(tracer, known.type === "call" ? known.method : known.type, startedAt));
    let isOver = false;
    return (error, more) => {
      if (isOver) return;
      isOver = true;
      const durationMs = performance.now() - start;
      const event = { ...known, ...this.#subject, startedAt, durationMs, ...outcomeOf(error), ...more } as LaneEvent;
      this.#safely(() => endSpan?.(event));
      this.#safely(() => onEvent?.(event));
    };
  }

  #safely<T>(listener: () => T): T | undefined {
    const complain = (thrown: unknown): undefined => {
      this.#listeners.logger.warn(`A listener for events has failed: ${printable(messageOf(thrown))}`);
    };
    try {
      const returned = listener();
      if (returned instanceof Promise) returned.catch(complain);
      return returned;
    } catch (thrown) {
      return complain(thrown);
    }
  }
}

function outcomeOf(error: unknown): Pick<EventFacts, "outcome" | "error"> {
  if (error === undefined) return { outcome: "ok" };
  const { code = "unknown", reason } = error instanceof EnvError ? error : {};
  return { outcome: "error", error: { code, ...(reason && { reason }) } };
}
