import type { EnvError } from "@execenv/core";
import { failure, settledWithin } from "@execenv/core/adapter";
import type { OutgoingCall } from "../protocol/call.ts";
import type { CallHeader } from "../protocol/methods.ts";
import { type Caller, DRAIN_TIMEOUT_MS } from "../protocol/multiplexer.ts";
import type { Route } from "../route.ts";
import type { DeviceRecord } from "./records.ts";

/** A device whose executor is connected and authenticated. */
export interface OnlineDevice {
  caller: Caller;
  features: readonly string[];
  /** The routes to this device, by env id. */
  routes: Map<string, HubRoute>;
}

/** One env's calls on a device's connection, which all envs on that device share. */
export class HubRoute implements Route {
  readonly deviceId: string;
  readonly workspaceRoot: string;
  readonly features: readonly string[];
  readonly attempt: number;
  readonly ended: Promise<EnvError>;
  readonly #device: OnlineDevice;
  readonly #header: Omit<CallHeader, "method">;
  readonly #calls: Set<OutgoingCall> = new Set();
  #resolveEnded: (reason: EnvError) => void = () => {};
  #drained: Promise<void> | undefined;

  constructor(record: DeviceRecord, device: OnlineDevice, header: Omit<CallHeader, "method">, attempt: number) {
    this.attempt = attempt;
    this.deviceId = record.id;
    this.workspaceRoot = record.workspaceRoot;
    this.features = device.features;
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
    this.#device = device;
    this.#header = header;
    device.routes.set(header.env.id, this);
  }

  get isOpen(): boolean {
    return !this.#drained && !this.#device.caller.peer.endReason;
  }

  open(method: string): OutgoingCall {
    const call = this.#device.caller.open({ ...this.#header, method });
    this.#calls.add(call);
    void call.closed.then(() => this.#calls.delete(call));
    return call;
  }

  flush(): void {
    this.#device.caller.peer.flush();
  }

  end(reason: EnvError): void {
    this.#resolveEnded(reason);
    this.#drained ??= this.#drain();
  }

  async close(): Promise<void> {
    this.end(failure("transport_lost", "The env has left this connection."));
    await this.#drained;
  }

  async #drain(): Promise<void> {
    // If the device has disconnected, do not cancel: the calls are about to fail with that, more useful, reason.
    if (!this.#device.caller.peer.endReason) for (const call of this.#calls) call.abandon();
    await settledWithin(Promise.all([...this.#calls].map(({ closed }) => closed)), DRAIN_TIMEOUT_MS);
    const { routes } = this.#device;
    if (routes.get(this.#header.env.id) === this) routes.delete(this.#header.env.id);
  }
}
