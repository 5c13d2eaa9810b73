import type { EnvError } from "@execenv/core";
import { settledWithin } from "@execenv/core/adapter";
import type { Caller } from "../protocol/links.ts";
import type { OnlineDevice } from "./hub-route.ts";

/** The devices that are connected now. */
export class Online {
  readonly #devices: Map<string, OnlineDevice> = new Map();
  readonly #waiting: Set<{ id: string; wake(): void }> = new Set();

  get(id: string): OnlineDevice | undefined {
    const device = this.#devices.get(id);
    return device?.link.wire.reason ? undefined : device;
  }

  add(id: string, link: Caller, features: readonly string[]): void {
    const device: OnlineDevice = { link, features, routes: new Map() };
    this.#devices.set(id, device);
    void link.wire.ended.then((reason) => {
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

  /** Waits until the device is online, but for `limitMs` at most. */
  async expect(id: string, limitMs: number): Promise<void> {
    if (this.get(id)) return;
    const waiter = { id, wake: () => {} };
    this.#waiting.add(waiter);
    await settledWithin(new Promise<void>((resolve) => (waiter.wake = resolve)), limitMs);
    this.#waiting.delete(waiter);
  }
}
