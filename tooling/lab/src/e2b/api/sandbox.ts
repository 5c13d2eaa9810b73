import { randomBytes } from "node:crypto";
import { Envd } from "../envd/envd.ts";
import { Guest } from "../guest.ts";
import type { Template } from "../templates.ts";

/** The fields of a request to create a sandbox that the stand-in stores. */
export interface CreateRequest {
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
  readonly creation: CreateRequest;
  readonly guest: Guest;
  readonly envd: Envd;
  /** The token that a request to any port other than envd's must carry. Without one, the ports are public. */
  readonly trafficAccessToken: string | undefined;
  /** One function for each request to envd that is in flight. Calling it aborts that request. */
  readonly connections = new Set<() => void>();
  state: "starting" | "running" | "paused" | "gone" = "starting";
  startedAt = 0;
  endAt = 0;
  #expiry: NodeJS.Timeout | undefined;

  constructor(template: Template, creation: CreateRequest) {
    this.template = template;
    this.creation = creation;
    if (creation.network?.allowPublicTraffic === false) this.trafficAccessToken = randomBytes(32).toString("hex");
    this.guest = new Guest(template);
    const identity = { E2B_SANDBOX: "true", E2B_SANDBOX_ID: this.id, E2B_TEMPLATE_ID: template.id };
    this.envd = new Envd(this.guest, template.envdVersion, { ...identity, ...creation.envVars });
    void this.guest.ended.then(() => this.#leave("gone"));
  }

  /** Starts or resumes the sandbox. Either way, the plan's maximum lifetime counts from now. */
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
    this.#expiry = setTimeout(() => void (this.creation.autoPause ? this.pause() : this.kill()), time - Date.now());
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
