import { EnvError, type Logger } from "@execenv/core";
import { messageOf, printable } from "@execenv/core/adapter";
import type { Processes } from "../commands/processes.ts";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import type { LeaseTerms, Provisioned } from "../transport.ts";
import { retryDelayOf } from "./terms.ts";
import { Watchdog } from "./watchdog.ts";

/** Channels that are lost together cause one renewal. */
const AFTER_LOSS_MS = 100;
/** A new sandbox keeps time by itself until then, so its first calls need not share it with the watchdog's start. */
const HEAD_START_MS = 1000;

interface Parts {
  link: Link;
  dialect: Dialect;
  processes: Processes;
  target: Provisioned;
  terms: LeaseTerms;
  logger: Required<Logger>;
}

/** Tells the target again and again that the client lives. Each renewal also ends the commands whose channel was lost. */
export class Lease {
  readonly #parts: Parts;
  readonly #watchdog: Watchdog | undefined;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<void> | undefined;
  #failing: boolean = false;
  #running: boolean = false;
  #sawLoss: boolean = false;

  constructor(parts: Parts) {
    const { link, dialect, processes, target, terms } = parts;
    const duty = { ...terms, marker: processes.anyCommand, stopsSandbox: target.expiry === "init" };
    this.#parts = parts;
    this.#watchdog = target.expiry === "service" ? undefined : new Watchdog(link, dialect, duty);
    // What has cost a shell may have been a kill of every process.
    link.onLoss = processes.onStray = () => this.#hurry(AFTER_LOSS_MS);
  }

  /** Resolves when the target would notice the client's death, or a first attempt at that has failed. */
  async begin(isNew: boolean): Promise<void> {
    const { target, terms } = this.#parts;
    this.#running = true;
    if (isNew && target.expiry) this.#renewIn(Math.min(terms.intervalMs, HEAD_START_MS));
    else await this.#renewNow();
  }

  /** Sends no more renewals, and resolves after one that is under way. */
  async stop(): Promise<void> {
    this.#running = false;
    clearTimeout(this.#timer);
    await this.#renewal;
  }

  /** Leaves a watchdog with the whole lease before it, and under a name that the sandbox's next owner finds. */
  async handOver(): Promise<void> {
    await this.stop();
    await this.#watchdog?.start();
  }

  /** The request that ends the lease. In a sandbox of our own, it runs on in case the removal fails. */
  get dismissal(): string {
    return this.#watchdog && !this.#parts.target.expiry ? this.#watchdog.dismissal : ":";
  }

  #hurry(delayMs: number): void {
    this.#sawLoss = true;
    if (!this.#renewal && !this.#failing) this.#renewIn(delayMs);
  }

  #renewIn(delayMs: number): void {
    clearTimeout(this.#timer);
    if (this.#running) this.#timer = setTimeout(() => void this.#renewNow(), delayMs).unref();
  }

  #renewNow(): Promise<void> {
    this.#sawLoss = false;
    this.#renewal ??= this.#renew()
      .then(
        () => this.#renewIn(this.#sawLoss ? AFTER_LOSS_MS : this.#parts.terms.intervalMs),
        (error: unknown) => this.#retry(error),
      )
      .finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  async #renew(): Promise<void> {
    await this.#keepWatchdog();
    this.#failing = false;
    // Not awaited: that can take seconds, and must not delay the next renewal.
    const { processes, terms } = this.#parts;
    void processes.endStrays().then((again) => again && this.#hurry(retryDelayOf(terms.intervalMs)));
  }

  async #keepWatchdog(): Promise<void> {
    const { logger } = this.#parts;
    const state = await this.#watchdog?.renew();
    if (state === "lapsed") {
      logger.warn("The env's lease seems to have lapsed, which ends its commands and temporary files. Raise leaseMs.");
    }
    if (state !== "renewed") await this.#watchdog?.start();
  }

  #retry(error: unknown): void {
    const { terms, logger } = this.#parts;
    const known = error instanceof EnvError ? error : undefined;
    if (known?.code === "environment_lost") this.#running = false;
    if (!this.#failing && this.#running) logger.info(`Could not renew the lease: ${printable(messageOf(error))}`);
    this.#failing = true;
    // A login that is refused must not be tried at a pace that gets the client banned.
    this.#renewIn(known?.retryable === false ? terms.intervalMs : retryDelayOf(terms.intervalMs));
  }
}
