import type { Logger, RemoteExecutionError } from "@execenv/core";
import { failure, printable } from "@execenv/core/adapter";
import { shareInFlight } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { describe } from "../errors.ts";
import type { Api, RequestLimits } from "./api.ts";

/** The API's maximum for one renewal. */
const MAX_RENEWAL_SECONDS = 3600;
const RENEWALS_PER_LIFETIME = 3;
/** After a failed renewal, the interval is divided by this. */
const RETRY_SPEED_UP = 10;
const MAX_REQUEST_MS = 10_000;
const MIN_REQUEST_MS = 1000;
/** E2B's clock is known only to the second. */
const CLOCK_MARGIN_MS = 1000;

/** Renews a sandbox's deadline periodically, and finds out why the sandbox has ended. */
export class DeadlineRenewer {
  readonly #api: Api;
  readonly #id: string;
  readonly #seconds: number;
  readonly #intervalMs: number;
  readonly #logger: Required<Logger>;
  readonly #stopped: AbortController = new AbortController();
  readonly #limits: RequestLimits;
  #timer: NodeJS.Timeout | undefined;
  #deadline: number;
  #failing: boolean = false;
  #loss: RemoteExecutionError | undefined;

  constructor(api: Api, id: string, seconds: number, { logger, lease }: ProvisionContext) {
    this.#api = api;
    this.#id = id;
    this.#seconds = Math.min(seconds, MAX_RENEWAL_SECONDS);
    this.#intervalMs = Math.min((this.#seconds * 1000) / RENEWALS_PER_LIFETIME, lease.intervalMs);
    this.#logger = logger;
    const timeoutMs = Math.round(Math.min(Math.max(this.#intervalMs / 2, MIN_REQUEST_MS), MAX_REQUEST_MS));
    this.#limits = { abortSignal: this.#stopped.signal, timeoutMs };
    this.#deadline = api.now() + seconds * 1000;
    this.#renewIn(this.#intervalMs);
  }

  get isSandboxGone(): boolean {
    return this.#loss !== undefined;
  }

  /** Asks the API whether a channel was lost to a pause, a kill or the network. Concurrent calls share one check. */
  readonly diagnose = shareInFlight(() => this.#checkState());

  stop(): void {
    clearTimeout(this.#timer);
    this.#stopped.abort();
  }

  async #checkState(): Promise<RemoteExecutionError | undefined> {
    if (this.#loss) return this.#loss;
    const sandbox = await this.#api.find(this.#id, this.#limits);
    if (sandbox?.state === "paused") return paused(this.#id);
    if (sandbox) this.#deadline = Date.parse(sandbox.endAt);
    else if (await this.#isGone()) this.#loss = this.#isPastDeadline() ? expired(this.#id) : removed(this.#id);
    return this.#loss;
  }

  /** Confirms a "not found" with a renewal, because the look-up also answers 404 when E2B's own database fails. */
  #isGone(): Promise<boolean> {
    return this.#refresh().then(
      (found) => !found,
      (error: unknown) => this.#isPastDeadline() || Promise.reject(error),
    );
  }

  #isPastDeadline(): boolean {
    return this.#api.now() > this.#deadline - CLOCK_MARGIN_MS;
  }

  #refresh(): Promise<boolean> {
    return this.#api.refresh(this.#id, this.#seconds, this.#limits);
  }

  #renewIn(delayMs: number): void {
    if (this.#stopped.signal.aborted || this.#loss) return;
    this.#timer = setTimeout(() => void this.#renew(), delayMs).unref();
  }

  async #renew(): Promise<void> {
    try {
      // Ignore "not found" here: a paused sandbox gets it too, and may still be resumed.
      await this.#refresh();
      // Read the real deadline back. At the plan's maximum, E2B silently grants less than was requested.
      await this.#checkState();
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
