import { failure, onAbort, type Rule, Slots, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { protocolError } from "../errors.ts";
import type { OutgoingCall } from "../protocol/call.ts";
import type { Method, Requests } from "../protocol/methods.ts";
import { MAX_VALUE_BYTES, readValue } from "../protocol/values.ts";
import type { Route } from "../route.ts";

const MAX_FILE_CALLS = 64;
const MAX_COMMANDS = 256;

/** Sends an env's calls to its device, and reconnects when the route has closed. A call is never sent twice. */
export class DeviceConnection {
  /** Limits short calls only. Streams, which can stay open indefinitely, and kills must not wait for a slot. */
  readonly #fileSlots: Slots = new Slots(MAX_FILE_CALLS);
  readonly commandSlots: Slots = new Slots(MAX_COMMANDS);
  readonly #openRoute: (abortSignal: AbortSignal) => Promise<Route>;
  readonly #closed: AbortController = new AbortController();
  #route: Route;
  #reconnecting: Promise<void> | undefined;

  constructor(route: Route, openRoute: (abortSignal: AbortSignal) => Promise<Route>) {
    this.#route = route;
    this.#openRoute = openRoute;
  }

  /** Starts a call. If the route is open, the request is queued synchronously, which `killNow` relies on. */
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

  /** Runs a call to its end. `transfer` sends and reads its data. An abort cancels it, but still awaits the device. */
  async run<Name extends Method, T>(
    method: Name,
    request: Requests[Name],
    transfer: (call: OutgoingCall) => Promise<T>,
    abortSignal?: AbortSignal,
  ): Promise<T> {
    const call = await this.open(method, request, abortSignal);
    const stopListening = onAbort(abortSignal, () => call.cancel());
    try {
      const result = await transfer(call);
      if (await call.read()) throw protocolError("more than its answer");
      const error = await call.closed;
      if (error) throw error;
      return result;
    } finally {
      stopListening();
      call.abandon();
    }
  }

  /** Like `run`, for a short call. It first waits for one of the `MAX_FILE_CALLS` slots. */
  runQueued<Name extends Method, T>(
    method: Name,
    request: Requests[Name],
    transfer: (call: OutgoingCall) => Promise<T>,
    abortSignal?: AbortSignal,
  ): Promise<T> {
    return this.#fileSlots.run(() => this.run(method, request, transfer, abortSignal), abortSignal);
  }

  /** Runs a call whose response is one value, validated by `rule`. */
  requestValue<T>(method: Method, request: Requests[Method], rule: Rule<T>, abortSignal?: AbortSignal): Promise<T> {
    return this.run(method, request, (call) => readValue(call, rule), abortSignal);
  }

  /** Runs a call whose response has no value. */
  request<Name extends Method>(method: Name, request: Requests[Name], abortSignal?: AbortSignal): Promise<void> {
    return this.run(method, request, () => Promise.resolve(), abortSignal);
  }

  flush(): void {
    this.#route.flush();
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#reconnecting?.catch(() => {});
    await this.#route.close();
  }

  /** Opens a new route, after the old one has closed and its calls have ended. */
  #reconnect(): Promise<void> {
    this.#reconnecting ??= (async () => {
      await this.#route.close();
      if (this.#closed.signal.aborted) throw failure("destroyed", "The env has been destroyed. Create a new one.");
      this.#route = await this.#openRoute(this.#closed.signal);
    })().finally(() => (this.#reconnecting = undefined));
    return this.#reconnecting;
  }
}
