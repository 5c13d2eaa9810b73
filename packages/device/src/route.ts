import type { OutgoingCall } from "./protocol/call.ts";
import type { EnvRequest, SelectedDevice } from "./protocol/greetings.ts";

/** An env's channel to its device: through a hub in this process, or over a WebSocket to a hub in another. */
export interface Route extends SelectedDevice {
  readonly features: readonly string[];
  readonly isOpen: boolean;
  open(method: string): OutgoingCall;
  /** Sends buffered frames now instead of on the next tick, for use in a process exit handler. */
  flush(): void;
  /** Cancels the route's calls and waits for them to end. It is idempotent. */
  close(): Promise<void>;
}

/** The hub object's method that creates a route. A registered symbol, so two copies of this package agree on it. */
export const ROUTER: unique symbol = Symbol.for("execenv.hub.router");

export interface Router {
  [ROUTER](request: EnvRequest): Promise<Route>;
}
