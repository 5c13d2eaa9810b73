import type { EnvError } from "@execenv/core";
import { failure, settledWithin } from "@execenv/core/adapter";
import type { OutgoingCall } from "../protocol/call.ts";
import { type Caller, DRAIN_LIMIT_MS } from "../protocol/links.ts";
import type { Opening } from "../protocol/methods.ts";
import type { Route } from "../route.ts";
import type { DeviceRecord } from "./records.ts";

/** An executor that has proved who it is. */
export interface OnlineDevice {
  link: Caller;
  features: readonly string[];
  /** By the id of their env. */
  routes: Map<string, HubRoute>;
}

/** One env's share of a device's link. */
export class HubRoute implements Route {
  readonly deviceId: string;
  readonly workspaceRoot: string;
  readonly features: readonly string[];
  readonly attempt: number;
  readonly ended: Promise<EnvError>;
  readonly #device: OnlineDevice;
  readonly #opening: Omit<Opening, "method">;
  readonly #calls: Set<OutgoingCall> = new Set();
  #announceEnd: (reason: EnvError) => void = () => {};
  #drained: Promise<void> | undefined;

  constructor(record: DeviceRecord, device: OnlineDevice, opening: Omit<Opening, "method">, attempt: number) {
    this.attempt = attempt;
    this.deviceId = record.id;
    this.workspaceRoot = record.workspaceRoot;
    this.features = device.features;
    this.ended = new Promise((resolve) => (this.#announceEnd = resolve));
    this.#device = device;
    this.#opening = opening;
    device.routes.set(opening.env.id, this);
  }

  get isOpen(): boolean {
    return !this.#drained && !this.#device.link.wire.reason;
  }

  open(method: string): OutgoingCall {
    const call = this.#device.link.open({ ...this.#opening, method });
    this.#calls.add(call);
    void call.closed.then(() => this.#calls.delete(call));
    return call;
  }

  flush(): void {
    this.#device.link.wire.flush();
  }

  end(reason: EnvError): void {
    this.#announceEnd(reason);
    this.#drained ??= this.#drain();
  }

  async close(): Promise<void> {
    this.end(failure("transport_lost", "The env has left this connection."));
    await this.#drained;
  }

  async #drain(): Promise<void> {
    // Those of a device that is gone are about to fail, with that as their cause.
    if (!this.#device.link.wire.reason) for (const call of this.#calls) call.abandon();
    await settledWithin(Promise.all([...this.#calls].map(({ closed }) => closed)), DRAIN_LIMIT_MS);
    const { routes } = this.#device;
    if (routes.get(this.#opening.env.id) === this) routes.delete(this.#opening.env.id);
  }
}
