import { randomBytes } from "node:crypto";
import { Envd } from "../envd/envd.ts";
import { Guest } from "../guest.ts";
import type { Template } from "../templates.ts";

/** What is kept of a request to create a sandbox. */
export interface Order {
  metadata?: Record<string, string>;
  envVars?: Record<string, string>;
  autoPause?: boolean;
  allow_internet_access?: boolean;
  network?: { allowPublicTraffic?: boolean };
}

/** One sandbox, from its creation to its end. */
export class Sandbox {
  readonly id = `i${randomBytes(10).toString("hex")}`;
  readonly template: Template;
  readonly order: Order;
  readonly guest: Guest;
  readonly envd: Envd;
  /** What a request to any port but envd's must carry. Without one, the ports are public. */
  readonly trafficAccessToken: string | undefined;
  /** Each cuts off one request that is on its way to envd or back. */
  readonly connections = new Set<() => void>();
  state: "starting" | "running" | "paused" | "gone" = "starting";
  startedAt = 0;
  endAt = 0;
  #expiry: NodeJS.Timeout | undefined;

  constructor(template: Template, order: Order) {
    this.template = template;
    this.order = order;
    if (order.network?.allowPublicTraffic === false) this.trafficAccessToken = randomBytes(32).toString("hex");
    this.guest = new Guest(template);
    const identity = { E2B_SANDBOX: "true", E2B_SANDBOX_ID: this.id, E2B_TEMPLATE_ID: template.id };
    this.envd = new Envd(this.guest, template.envdVersion, { ...identity, ...order.envVars });
    void this.guest.ended.then(() => this.#leave("gone"));
  }

  /** Starts or resumes it. Either way, the plan's longest lifetime counts from now. */
  async run(lifetimeMs: number): Promise<void> {
    const wasPaused = this.state === "paused";
    if (!wasPaused) await this.guest.ready;
    this.state = "running";
    this.startedAt = Date.now();
    this.expireAt(this.startedAt + lifetimeMs);
    if (wasPaused) await this.guest.signal(-1, "CONT");
  }

  expireAt(time: number): void {
    clearTimeout(this.#expiry);
    this.endAt = time;
    this.#expiry = setTimeout(() => void (this.order.autoPause ? this.pause() : this.kill()), time - Date.now());
  }

  pause(): Promise<void> {
    this.#leave("paused");
    return this.guest.signal(-1, "STOP");
  }

  kill(): Promise<void> {
    this.#leave("gone");
    return this.guest.destroy();
  }

  #leave(state: "paused" | "gone"): void {
    clearTimeout(this.#expiry);
    this.state = state;
    this.endAt = Date.now();
    for (const cutOff of this.connections) cutOff();
    this.connections.clear();
  }
}
