import type { EnvError } from "@execenv/core";
import { settledWithin } from "@execenv/core/adapter";
import type { Caller } from "../protocol/links.ts";
import type { OnlineDevice } from "./hub-route.ts";

/** Enough for an executor to dial in again after a cut. */
const RETURN_WAIT_MS = 3000;

/** The devices that are connected now. */
export class Online {
  readonly #devices: Map<string, OnlineDevice> = new Map();
  readonly #waiting: Set<{ id: string; wake(): void }> = new Set();
  readonly #startedAt: number = performance.now();
  readonly #leftAt: Map<string, number> = new Map();

  get(id: string): OnlineDevice | undefined {
    const device = this.#devices.get(id);
    return device?.link.wire.reason ? undefined : device;
  }

  add(id: string, link: Caller, features: readonly string[]): void {
    const device: OnlineDevice = { link, features, routes: new Map() };
    this.#devices.set(id, device);
    void link.wire.ended.then((reason) => {
      this.#leftAt.set(id, performance.now());
      for (const route of device.routes.values()) route.end(reason);
    });
    void link.wire.closed.then(() => this.#devices.get(id) === device && this.#devices.delete(id));
    for (const waiter of this.#waiting) if (waiter.id === id) waiter.wake();
  }

  /** Resolves when the device's socket is gone, if it had one. */
  async disconnect(id: string, reason: EnvError): Promise<void> {
    const wire = this.#devices.get(id)?.link.wire;
    wire?.close(reason);
    await wire?.closed;
  }

  /** Waits a moment for a device that has only just lost its connection, or its hub. */
  async awaitReturn(id: string): Promise<void> {
    const limitMs = (this.#leftAt.get(id) ?? this.#startedAt) + RETURN_WAIT_MS - performance.now();
    if (this.get(id) || limitMs <= 0) return;
    const waiter = { id, wake: () => {} };
    this.#waiting.add(waiter);
    await settledWithin(new Promise<void>((resolve) => (waiter.wake = resolve)), limitMs);
    this.#waiting.delete(waiter);
  }
}
