import { EnvError, type Logger } from "@execenv/core";
import { messageOf, printable } from "@execenv/core/adapter";
import { startSpan, type Tracer } from "./tracing.ts";
import type { CommonEventFields, EventDetails, LaneEvent } from "./types.ts";

interface Listeners {
  onEvent: ((event: LaneEvent) => unknown) | undefined;
  tracer: Tracer | undefined;
  logger: Required<Logger>;
}

type EnvIdentity = Pick<CommonEventFields, "lane" | "envId" | "sessionId" | "labels">;

/** Emits the event for an operation, with its error if it failed. Calls after the first are ignored. */
export type ReportEnd<Details> = (error: unknown, more?: Partial<Details>) => void;

/** Emits the events and spans of one env. An error in a listener is logged, and does not affect the operation. */
export class Reporter {
  readonly #listeners: Listeners;
  readonly #identity: EnvIdentity;

  constructor(listeners: Listeners, identity: EnvIdentity) {
    this.#listeners = listeners;
    this.#identity = identity;
  }

  get hasListeners(): boolean {
    return Boolean(this.#listeners.onEvent ?? this.#listeners.tracer);
  }

  begin<Type extends EventDetails["type"]>(
    details: EventDetails & { type: Type },
  ): ReportEnd<EventDetails & { type: Type }> {
    const { onEvent, tracer } = this.#listeners;
    const known: EventDetails = details;
    const [startedAt, start] = [Date.now(), performance.now()];
    const endSpan =
      tracer &&
      this.#catchingErrors(() => startSpan(tracer, known.type === "call" ? known.method : known.type, startedAt));
    let hasEnded = false;
    return (error, more) => {
      if (hasEnded) return;
      hasEnded = true;
      const durationMs = performance.now() - start;
      const event = { ...known, ...this.#identity, startedAt, durationMs, ...outcomeOf(error), ...more } as LaneEvent;
      this.#catchingErrors(() => endSpan?.(event));
      this.#catchingErrors(() => onEvent?.(event));
    };
  }

  #catchingErrors<T>(listener: () => T): T | undefined {
    const warn = (thrown: unknown): undefined => {
      this.#listeners.logger.warn(`A listener for events has failed: ${printable(messageOf(thrown))}`);
    };
    try {
      const returned = listener();
      if (returned instanceof Promise) returned.catch(warn);
      return returned;
    } catch (thrown) {
      return warn(thrown);
    }
  }
}

function outcomeOf(error: unknown): Pick<CommonEventFields, "outcome" | "error"> {
  if (error === undefined) return { outcome: "ok" };
  const { code = "unknown", reason } = error instanceof EnvError ? error : {};
  return { outcome: "error", error: { code, ...(reason && { reason }) } };
}
