import { type ExecutionEnv, type Logger, unwrap } from "@execenv/core";
import { completeLogger, type Fleet, Slots, throwIfAborted, untilAborted } from "@execenv/core/adapter";
import { openStore, type S3Settings, type Store } from "@execenv/sessions/store";
import type { Options } from "../config/options.ts";
import type { Config, Lane } from "../config/read.ts";
import { type LoadedLane, loadLane } from "../factory.ts";
import type { PoolStatus } from "../lanes.ts";
import { WarmPool } from "./warm-pool.ts";

export interface RuntimeOptions {
  logger?: Logger | undefined;
  s3Credentials?: S3Settings["credentials"];
  defaults?: Readonly<Record<string, object>> | undefined;
  warm?: boolean | undefined;
}

/** What one lane keeps between opens: its adapter, its store, its warm sandboxes and its queue. */
export class LaneRuntime {
  readonly lane: Lane;
  readonly name: string;
  /** For what lanes have to say themselves. Without a logger, errors become process warnings. */
  readonly logger: Required<Logger>;
  readonly #config: Config;
  readonly #options: RuntimeOptions;
  readonly #slots: Slots;
  readonly #pool: WarmPool | undefined;
  readonly #counts = { open: 0, waiting: 0 };
  #loaded: LoadedLane | undefined;
  #store: Promise<Store> | undefined;

  constructor(config: Config, lane: Lane, options: RuntimeOptions) {
    this.lane = lane;
    this.name = lane.entry.name;
    this.logger = completeLogger(
      options.logger ?? { error: (message) => process.emitWarning(message, "ExecenvWarning") },
    );
    this.#config = config;
    this.#options = options;
    this.#slots = new Slots(lane.pool.maxOpen ?? Infinity);
    const size = options.warm === false ? 0 : (lane.pool.warm ?? 0);
    const start = (abortSignal: AbortSignal): Promise<ExecutionEnv> => this.startCold({}, abortSignal);
    this.#pool = size > 0 ? new WarmPool({ lane: this.name, size, start, logger: this.logger }) : undefined;
  }

  get status(): PoolStatus {
    return { warm: this.#pool?.ready ?? 0, ...this.#counts };
  }

  get isFull(): boolean {
    return this.#counts.open + this.#counts.waiting >= (this.lane.pool.maxOpen ?? Infinity);
  }

  /** An import cannot be cancelled, but nobody has to wait for it. */
  async load(abortSignal?: AbortSignal): Promise<LoadedLane> {
    return (this.#loaded ??= await untilAborted(loadLane(this.#config, this.lane, this.#defaults()), abortSignal));
  }

  /** Joins the queue at once. It gives the function that frees the place, to be called once. */
  async takePlace(abortSignal: AbortSignal): Promise<() => void> {
    this.#counts.waiting++;
    await this.#slots.take(abortSignal).finally(() => this.#counts.waiting--);
    this.#counts.open++;
    return () => {
      this.#counts.open--;
      this.#slots.release();
    };
  }

  async takeWarm(abortSignal: AbortSignal): Promise<ExecutionEnv | undefined> {
    return this.#pool?.take(abortSignal);
  }

  /** A connected env, without the lane's policy. A failure leaves nothing behind. */
  async startCold(overrides: Options, abortSignal: AbortSignal): Promise<ExecutionEnv> {
    const { create } = await this.load(abortSignal);
    throwIfAborted(abortSignal);
    const env = create(overrides);
    try {
      unwrap(await env.connect(abortSignal));
      return env;
    } catch (thrown) {
      await env.destroy();
      throw thrown;
    }
  }

  async store(): Promise<Store | undefined> {
    const store = this.lane.snapshots?.store;
    if (store === undefined) return undefined;
    if (typeof store === "string") return (this.#store ??= openStore(store));
    const credentials = store.credentials ?? this.#options.s3Credentials ?? store.fallback;
    return (this.#store ??= openStore({ ...store, credentials }));
  }

  /** Does nothing on a type of lane that leaves nothing behind. */
  async withFleet(work: (fleet: Fleet) => Promise<void>, abortSignal: AbortSignal | undefined): Promise<void> {
    if (this.lane.type.hasFleet === false) return;
    const fleet = await (await this.load(abortSignal)).openFleet(abortSignal);
    if (fleet) await work(fleet).finally(() => fleet.close());
  }

  async closePool(): Promise<void> {
    await this.#pool?.close();
  }

  #defaults(): Options {
    const { logger, defaults = {} } = this.#options;
    return { ...(logger && { logger }), ...new Map(Object.entries(defaults)).get(this.lane.typeName) };
  }

  async closeStore(): Promise<void> {
    (await this.#store?.catch(() => undefined))?.close();
  }
}
