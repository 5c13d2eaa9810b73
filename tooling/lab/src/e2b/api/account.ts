import { HttpError } from "../http.ts";
import type { E2bPlan } from "../settings.ts";
import { TEMPLATES } from "../templates.ts";
import { type CreateRequest, Sandbox } from "./sandbox.ts";

/** The one team that the server knows: its key, its plan and its sandboxes. */
export class Account {
  readonly #apiKey: string;
  readonly #plan: E2bPlan;
  readonly #sandboxes = new Map<string, Sandbox>();
  /** The time at which the rate limit for creating sandboxes is back at its full allowance. */
  #refilledAt = 0;

  constructor(apiKey: string, plan: E2bPlan) {
    this.#apiKey = apiKey;
    this.#plan = plan;
  }

  authenticate(key: string | undefined): void {
    if (key === undefined) throw new HttpError(401, "authorization header is missing");
    if (!key.startsWith("e2b_")) throw new HttpError(401, "authorization header is malformed");
    if (!/^e2b_([0-9a-f]{2})*$/i.test(key)) throw new HttpError(401, "Invalid API key format");
    if (key !== this.#apiKey) throw new HttpError(401, "Cannot get the team for the given API key");
  }

  /** The sandboxes that are running or paused. */
  all(): Sandbox[] {
    return [...this.#sandboxes.keys()].flatMap((id) => this.find(id) ?? []);
  }

  find(id: string): Sandbox | undefined {
    const sandbox = this.#sandboxes.get(id);
    return sandbox?.state === "running" || sandbox?.state === "paused" ? sandbox : undefined;
  }

  /** Counts a request to create a sandbox against the rate limit, whether or not it then succeeds. */
  countCreate(): void {
    const now = performance.now();
    const refilledAt = Math.max(this.#refilledAt, now) + 1000 / this.#plan.createsPerSecond;
    const waitMs = Math.floor(refilledAt - now - 1000);
    if (waitMs > 0) throw new HttpError(429, "Rate limit exceeded", { "retry-after": `${Math.ceil(waitMs / 1000)}` });
    this.#refilledAt = refilledAt;
  }

  async create(templateName: string, creation: CreateRequest, lifetimeMs: number): Promise<Sandbox> {
    const template = TEMPLATES.find(({ id, alias }) => [id, alias, `${alias}:default`].includes(templateName));
    if (template === undefined) throw new HttpError(404, `template '${templateName}' not found`);
    if (lifetimeMs <= 0) throw new HttpError(400, "Timeout must be greater than 0");
    this.requireWithinPlan(lifetimeMs);
    this.requireRoom();
    const sandbox = new Sandbox(template, creation);
    this.#sandboxes.set(sandbox.id, sandbox);
    void sandbox.guest.ended.then(() => this.#sandboxes.delete(sandbox.id));
    await sandbox.run(lifetimeMs);
    return sandbox;
  }

  /** The sandbox's deadline after a request for `lifetimeMs` more. It is silently capped at the plan's maximum lifetime. */
  deadlineFor(sandbox: Sandbox, lifetimeMs: number): number {
    return Math.min(Date.now() + lifetimeMs, sandbox.startedAt + this.#plan.maxLifetimeMs);
  }

  requireWithinPlan(lifetimeMs: number): void {
    const { maxLifetimeMs } = this.#plan;
    if (lifetimeMs <= maxLifetimeMs) return;
    throw new HttpError(400, `Timeout cannot be greater than ${maxLifetimeMs / 3_600_000} hours`);
  }

  requireRoom(): void {
    const { maxSandboxes } = this.#plan;
    const active = [...this.#sandboxes.values()].filter(({ state }) => state === "starting" || state === "running");
    if (active.length < maxSandboxes) return;
    throw new HttpError(429, `you have reached the maximum number of concurrent E2B sandboxes (${maxSandboxes}).`);
  }
}
