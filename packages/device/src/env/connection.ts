import { failure, onAbort, type Rule, Slots, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { violation } from "../errors.ts";
import type { OutgoingCall } from "../protocol/call.ts";
import type { Method, Requests } from "../protocol/methods.ts";
import { MAX_VALUE_BYTES, readValue } from "../protocol/values.ts";
import type { Route } from "../route.ts";

const MAX_FILE_CALLS = 64;
const MAX_COMMANDS = 256;

/** An env's calls to its device, over one route after another. No call is ever sent twice. */
export class Connection {
  /** For the calls that end by themselves. One that its caller can keep open takes no slot, and neither does a kill. */
  readonly #fileSlots: Slots = new Slots(MAX_FILE_CALLS);
  readonly commandSlots: Slots = new Slots(MAX_COMMANDS);
  readonly #findAgain: (abortSignal: AbortSignal) => Promise<Route>;
  readonly #closed: AbortController = new AbortController();
  #route: Route;
  #reconnecting: Promise<void> | undefined;

  constructor(route: Route, findAgain: (abortSignal: AbortSignal) => Promise<Route>) {
    this.#route = route;
    this.#findAgain = findAgain;
  }

  /** Starts a call. While the route is open, the request is on its way before this returns. */
  async open<Name extends Method>(
    method: Name,
    request: Requests[Name],
    abortSignal?: AbortSignal,
  ): Promise<OutgoingCall> {
    const bytes = Buffer.from(JSON.stringify(request));
    if (bytes.length > MAX_VALUE_BYTES) throw failure("invalid", "The call's arguments are over 32 MiB.");
    if (!this.#route.isOpen) await untilAborted(this.#reconnect(), abortSignal);
    throwIfAborted(abortSignal);
    const call = this.#route.open(method);
    void call.send("value", bytes);
    return call;
  }

  /** A whole call. An abort asks the device to stop, and its answer says whether it did. */
  async exchange<Name extends Method, T>(
    method: Name,
    request: Requests[Name],
    converse: (call: OutgoingCall) => Promise<T>,
    abortSignal?: AbortSignal,
  ): Promise<T> {
    const call = await this.open(method, request, abortSignal);
    const stopListening = onAbort(abortSignal, () => call.cancel());
    try {
      const result = await converse(call);
      if (await call.read()) throw violation("more than its answer");
      const error = await call.closed;
      if (error) throw error;
      return result;
    } finally {
      stopListening();
      call.abandon();
    }
  }

  /** The same for a short call, which waits its turn. */
  queued<Name extends Method, T>(
    method: Name,
    request: Requests[Name],
    converse: (call: OutgoingCall) => Promise<T>,
    abortSignal?: AbortSignal,
  ): Promise<T> {
    return this.#fileSlots.run(() => this.exchange(method, request, converse, abortSignal), abortSignal);
  }

  /** A call that answers one value. */
  ask<T>(method: Method, request: Requests[Method], rule: Rule, abortSignal?: AbortSignal): Promise<T> {
    return this.exchange(method, request, (call) => readValue<T>(call, rule), abortSignal);
  }

  /** A call that answers nothing. */
  tell<Name extends Method>(method: Name, request: Requests[Name], abortSignal?: AbortSignal): Promise<void> {
    return this.exchange(method, request, () => Promise.resolve(), abortSignal);
  }

  flush(): void {
    this.#route.flush();
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#reconnecting?.catch(() => {});
    await this.#route.close();
  }

  /** The old route is closed and drained before its successor is used. */
  #reconnect(): Promise<void> {
    this.#reconnecting ??= (async () => {
      await this.#route.close();
      if (this.#closed.signal.aborted) throw failure("destroyed", "The env has been destroyed. Create a new one.");
      this.#route = await this.#findAgain(this.#closed.signal);
    })().finally(() => (this.#reconnecting = undefined));
    return this.#reconnecting;
  }
}
