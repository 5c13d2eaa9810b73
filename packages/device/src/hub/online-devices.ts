import type { EnvError } from "@execenv/core";
import { settledWithin } from "@execenv/core/adapter";
import type { Caller } from "../protocol/multiplexer.ts";
import type { OnlineDevice } from "./hub-route.ts";

/** Long enough for an executor to reconnect after a lost connection. */
const RECONNECT_WAIT_MS = 3000;

/** The devices that are connected now. */
export class OnlineDevices {
  readonly #devices: Map<string, OnlineDevice> = new Map();
  readonly #waiting: Set<{ id: string; wake(): void }> = new Set();
  readonly #startedAt: number = performance.now();
  readonly #disconnectedAt: Map<string, number> = new Map();

  get(id: string): OnlineDevice | undefined {
    const device = this.#devices.get(id);
    return device?.caller.peer.endReason ? undefined : device;
  }

  add(id: string, caller: Caller, features: readonly string[]): void {
    const device: OnlineDevice = { caller, features, routes: new Map() };
    this.#devices.set(id, device);
    void caller.peer.ended.then((reason) => {
      this.#disconnectedAt.set(id, performance.now());
      for (const route of device.routes.values()) route.end(reason);
    });
    void caller.peer.closed.then(() => this.#devices.get(id) === device && this.#devices.delete(id));
    for (const waiter of this.#waiting) if (waiter.id === id) waiter.wake();
  }

  /** Closes the device's connection, if it has one, and waits until the socket is closed. */
  async disconnect(id: string, reason: EnvError): Promise<void> {
    const peer = this.#devices.get(id)?.caller.peer;
    peer?.close(reason);
    await peer?.closed;
  }

  /** Waits briefly for a device to reconnect, if it has only just disconnected or the hub has only just started. */
  async waitForReconnect(id: string): Promise<void> {
    const limitMs = (this.#disconnectedAt.get(id) ?? this.#startedAt) + RECONNECT_WAIT_MS - performance.now();
    if (this.get(id) || limitMs <= 0) return;
    const waiter = { id, wake: () => {} };
    this.#waiting.add(waiter);
    await settledWithin(new Promise<void>((resolve) => (waiter.wake = resolve)), limitMs);
    this.#waiting.delete(waiter);
  }
}
