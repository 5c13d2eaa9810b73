import { ConfigError, type ExecutionEnv, type Logger } from "@execenv/core";
import { messageOf, settledWithin, show, untilAborted } from "@execenv/core/adapter";

const CHECK_EVERY_MS = 5000;
const ANSWER_LIMIT_MS = 5000;
/** The start of a sandbox would slow the first calls on the one that has just been handed out. */
const REFILL_DELAY_MS = 50;
const FIRST_BACK_OFF_MS = 500;
const MAX_BACK_OFF_MS = 30_000;

interface Supply {
  lane: string;
  size: number;
  /** Gives a connected env, or leaves nothing behind. */
  start(abortSignal: AbortSignal): Promise<ExecutionEnv>;
  logger: Required<Logger>;
}

/** Connected envs that nobody has used. One that is taken never comes back. */
export class WarmPool {
  readonly #supply: Supply;
  readonly #ready: Set<ExecutionEnv> = new Set();
  /** Starts and removals, which `close` waits for. */
  readonly #chores: Set<Promise<unknown>> = new Set();
  readonly #closed: AbortController = new AbortController();
  readonly #checks: NodeJS.Timeout;
  #refill: NodeJS.Timeout | undefined;
  #starting: number = 0;
  #backOffMs: number = 0;
  #isHopeless: boolean = false;

  constructor(supply: Supply) {
    this.#supply = supply;
    this.#checks = setInterval(() => this.#discardDead(), CHECK_EVERY_MS).unref();
    this.#refillIn(0);
  }

  get ready(): number {
    return this.#ready.size;
  }

  /** The oldest env that answers, or nothing. */
  async take(abortSignal: AbortSignal): Promise<ExecutionEnv | undefined> {
    for (const env of this.#ready) {
      this.#ready.delete(env);
      this.#refillIn(REFILL_DELAY_MS);
      const state = await untilAborted(stateOf(env), abortSignal).catch((thrown: unknown) => {
        this.#track(env.destroy());
        throw thrown;
      });
      if (state === "alive") return env;
      this.#discard(env);
      // The others are likely to be as silent, and a new sandbox is then the quicker way.
      if (state === "silent") break;
    }
    return undefined;
  }

  async close(): Promise<void> {
    this.#closed.abort();
    clearInterval(this.#checks);
    clearTimeout(this.#refill);
    for (const env of this.#ready) this.#track(env.destroy());
    this.#ready.clear();
    await Promise.allSettled(this.#chores);
  }

  #refillIn(delayMs: number): void {
    if (this.#closed.signal.aborted || this.#isHopeless) return;
    this.#refill ??= setTimeout(() => {
      this.#refill = undefined;
      // A back end that fails is tried with one sandbox at a time.
      const atOnce = this.#backOffMs > 0 ? 1 : Infinity;
      while (this.#starting < Math.min(this.#supply.size - this.#ready.size, atOnce)) this.#track(this.#startOne());
    }, delayMs).unref();
  }

  async #startOne(): Promise<void> {
    this.#starting++;
    try {
      const env = await this.#supply.start(this.#closed.signal);
      if (this.#closed.signal.aborted) return await env.destroy();
      this.#ready.add(env);
      this.#backOffMs = 0;
      this.#refillIn(0);
    } catch (thrown) {
      if (!this.#closed.signal.aborted) this.#backOff(thrown);
    } finally {
      this.#starting--;
    }
  }

  #backOff(thrown: unknown): void {
    const { lane, logger } = this.#supply;
    if (this.#backOffMs === 0)
      logger.warn(`The pool of lane ${show(lane)} cannot start a sandbox: ${messageOf(thrown)}`);
    this.#isHopeless = thrown instanceof ConfigError;
    this.#backOffMs = Math.min(2 * this.#backOffMs || FIRST_BACK_OFF_MS, MAX_BACK_OFF_MS);
    clearTimeout(this.#refill);
    this.#refill = undefined;
    // Replicas that have failed together do not come back together.
    this.#refillIn(this.#backOffMs * (0.75 + Math.random() / 2));
  }

  #discardDead(): void {
    for (const env of this.#ready) {
      void stateOf(env).then((state) => state !== "alive" && this.#ready.delete(env) && this.#discard(env));
    }
  }

  #discard(env: ExecutionEnv): void {
    this.#supply.logger.info(`A warm sandbox of lane ${show(this.#supply.lane)} no longer answers, and is replaced.`);
    this.#track(env.destroy());
    this.#refillIn(REFILL_DELAY_MS);
  }

  #track(chore: Promise<unknown>): void {
    this.#chores.add(chore);
    void chore.finally(() => this.#chores.delete(chore));
  }
}

async function stateOf(env: ExecutionEnv): Promise<"alive" | "dead" | "silent"> {
  const answer = env.exists("/");
  if (!(await settledWithin(answer, ANSWER_LIMIT_MS))) return "silent";
  return (await answer).ok ? "alive" : "dead";
}
