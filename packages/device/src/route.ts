import type { OutgoingCall } from "./protocol/call.ts";
import type { EnvRequest, Placed } from "./protocol/greetings.ts";

/** One env's way to its device: through a hub of this process, or a socket to another. */
export interface Route extends Placed {
  readonly features: readonly string[];
  readonly isOpen: boolean;
  open(method: string): OutgoingCall;
  /** Sends what has been written, without the event loop. */
  flush(): void;
  /** Cancels its calls, and resolves when nothing of it is left. It may be repeated. */
  close(): Promise<void>;
}

/** The key under which a hub object gives routes. It is the same in two copies of this package. */
export const ROUTER: unique symbol = Symbol.for("execenv.hub.router");

export interface Router {
  [ROUTER](request: EnvRequest): Promise<Route>;
}
