import type { Logger, RemoteExecutionError } from "@execenv/core";
import { failure, printable } from "@execenv/core/adapter";
import type { ProvisionContext } from "@execenv/posix";
import { describe } from "../errors.ts";
import type { Api, Limit } from "./api.ts";

/** The API takes no more in one renewal. */
const MAX_RENEWAL_SECONDS = 3600;
const RENEWALS_PER_LIFETIME = 3;
/** After a failed renewal, the next follows this many times sooner. */
const RETRY_SPEED_UP = 10;
const MAX_REQUEST_MS = 10_000;
const MIN_REQUEST_MS = 1000;
/** We know E2B's clock only to the second. */
const CLOCK_MARGIN_MS = 1000;

/** Keeps a sandbox's deadline ahead, and knows why the sandbox has ended. */
export class Lifetime {
  readonly #api: Api;
  readonly #id: string;
  readonly #seconds: number;
  readonly #intervalMs: number;
  readonly #logger: Required<Logger>;
  readonly #stopped: AbortController = new AbortController();
  readonly #limit: Limit;
  #timer: NodeJS.Timeout | undefined;
  #deadline: number;
  #failing: boolean = false;
  #diagnosis: Promise<RemoteExecutionError | undefined> | undefined;
  #loss: RemoteExecutionError | undefined;

  constructor(api: Api, id: string, seconds: number, { logger, lease }: ProvisionContext) {
    this.#api = api;
    this.#id = id;
    this.#seconds = Math.min(seconds, MAX_RENEWAL_SECONDS);
    this.#intervalMs = Math.min((this.#seconds * 1000) / RENEWALS_PER_LIFETIME, lease.intervalMs);
    this.#logger = logger;
    const timeoutMs = Math.round(Math.min(Math.max(this.#intervalMs / 2, MIN_REQUEST_MS), MAX_REQUEST_MS));
    this.#limit = { abortSignal: this.#stopped.signal, timeoutMs };
    this.#deadline = api.now() + seconds * 1000;
    this.#renewIn(this.#intervalMs);
  }

  get isOver(): boolean {
    return this.#loss !== undefined;
  }

  /** From inside, a pause, a kill and a broken link all look the same. Channels that are lost together ask once. */
  diagnose(): Promise<RemoteExecutionError | undefined> {
    this.#diagnosis ??= this.#look().finally(() => (this.#diagnosis = undefined));
    return this.#diagnosis;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#stopped.abort();
  }

  async #look(): Promise<RemoteExecutionError | undefined> {
    if (this.#loss) return this.#loss;
    const sandbox = await this.#api.find(this.#id, this.#limit);
    if (sandbox?.state === "paused") return paused(this.#id);
    if (sandbox) this.#deadline = Date.parse(sandbox.endAt);
    else if (await this.#isGone()) this.#loss = this.#isDue() ? expired(this.#id) : removed(this.#id);
    return this.#loss;
  }

  /** A look also says "not found" when E2B's own store fails. A renewal tells the two apart. */
  #isGone(): Promise<boolean> {
    return this.#refresh().then(
      (found) => !found,
      (error: unknown) => this.#isDue() || Promise.reject(error),
    );
  }

  #isDue(): boolean {
    return this.#api.now() > this.#deadline - CLOCK_MARGIN_MS;
  }

  #refresh(): Promise<boolean> {
    return this.#api.refresh(this.#id, this.#seconds, this.#limit);
  }

  #renewIn(delayMs: number): void {
    if (this.#stopped.signal.aborted || this.#loss) return;
    this.#timer = setTimeout(() => void this.#renew(), delayMs).unref();
  }

  async #renew(): Promise<void> {
    try {
      // A paused sandbox is "not found" too, and may yet be resumed.
      await this.#refresh();
      // At the plan's maximum, E2B grants less than was asked and does not say so.
      await this.#look();
      this.#failing = false;
    } catch (error) {
      if (this.#stopped.signal.aborted) return;
      const warning = `Could not renew E2B sandbox ${this.#id} (${describe(error)}). Trying again until it expires.`;
      if (!this.#failing) this.#logger.warn(printable(warning));
      this.#failing = true;
    }
    this.#renewIn(this.#failing ? this.#intervalMs / RETRY_SPEED_UP : this.#intervalMs);
  }
}

function paused(id: string): RemoteExecutionError {
  const message = `E2B sandbox ${id} has been paused. Calls work again once it is resumed, as attaching to it does.`;
  return failure("transport_lost", message, { reason: "paused" });
}

function expired(id: string): RemoteExecutionError {
  const why = "It reached the longest time that the plan allows, or could not be renewed within its lifetime";
  return failure("environment_lost", `E2B sandbox ${id} has expired. ${why}. Create a new env.`, { reason: "expired" });
}

function removed(id: string): RemoteExecutionError {
  const message = `E2B sandbox ${id} is gone: someone killed it or cut its lifetime short. Create a new env.`;
  return failure("environment_lost", message, { reason: "removed" });
}
