import { throwIfAborted } from "../abort.ts";
import { terminate } from "../commands/terminate.ts";
import type { EnvImplementation } from "../contract/backend.ts";
import type { CommonOptions, Logger } from "../contract/common-options.ts";
import { EnvError } from "../errors.ts";
import { settledWithin } from "../timer.ts";
import { Attempt } from "./attempt.ts";
import type { Connection } from "./connection.ts";
import { completeLogger } from "./logger.ts";

/** The contract says 10 s; the rest is for a busy event loop. */
const DESTROY_LIMIT_MS = 9500;
const FINAL_CODES = new Set(["environment_lost", "home_mismatch"]);

/** Ends something that `destroy` does not wait out. A promise that it returns is awaited before the clean-up. */
type Ending = (error: EnvError) => void | Promise<unknown>;

/** An env from its first call to its end: connect on first use, final failures, and the order of `destroy`. */
export class LifeCycle {
  readonly #implementation: EnvImplementation;
  readonly #options: CommonOptions;
  readonly #logger: Required<Logger>;
  readonly #endings: Set<Ending> = new Set();
  readonly #awaited: Set<Promise<unknown>> = new Set();
  readonly #afterProcesses: (() => void)[] = [];
  #attempt: Attempt | undefined;
  #connection: Connection | undefined;
  #finalError: EnvError | undefined;
  #destroying: Promise<void> | undefined;

  constructor(implementation: EnvImplementation, options: CommonOptions) {
    this.#implementation = implementation;
    this.#options = options;
    this.#logger = completeLogger(options.logger);
  }

  get connection(): Connection | undefined {
    return this.#connection;
  }

  /** Lets a call in, connecting if need be. */
  async connect(abortSignal: AbortSignal | undefined): Promise<Connection> {
    if (this.#finalError) throw this.#finalError;
    throwIfAborted(abortSignal);
    if (this.#connection) return this.#connection;
    if (!this.#attempt || this.#attempt.over) {
      this.#attempt = new Attempt(this.#implementation, this.#options, this.#logger);
      this.awaitAtDestroy(this.#attempt.outcome.then((connection) => (this.#connection = connection)));
    }
    return this.#attempt.join(abortSignal);
  }

  /** Takes note of a call's failure, in case it is one that every later call must answer too. */
  notice(thrown: unknown): void {
    if (!(thrown instanceof EnvError && FINAL_CODES.has(thrown.code))) return;
    this.#finalError ??= new EnvError(thrown.code, thrown.message, { reason: thrown.reason, cause: thrown.cause });
  }

  /** Makes `destroy` wait for `work` before it removes anything. */
  awaitAtDestroy(work: Promise<unknown>): void {
    const forget = (): void => void this.#awaited.delete(work);
    this.#awaited.add(work);
    work.then(forget, forget);
  }

  /** Has `destroy` call `ending`, or calls it now if that has begun. Gives a function that cancels this. */
  endAtDestroy(ending: Ending): () => void {
    if (this.#destroying) void ending(destroyedError());
    else this.#endings.add(ending);
    return () => void this.#endings.delete(ending);
  }

  /** Has `destroy` call `listener` when it has ended the env's processes. */
  onceProcessesEnded(listener: () => void): void {
    this.#afterProcesses.push(listener);
  }

  /** Runs a step of a connected env that has no caller to fail to. A failure is logged. */
  async cleanUp(description: string, step: () => Promise<void>): Promise<void> {
    await this.#attempt?.cleanUps.attempt(description, step);
  }

  destroy(): Promise<void> {
    this.#destroying ??= settledWithin(this.#tearDown(), DESTROY_LIMIT_MS).then((done) => {
      if (!done)
        this.#logger.warn("destroy has not finished in time. What the env created stays if this process ends first.");
    });
    return this.#destroying;
  }

  async #tearDown(): Promise<void> {
    const error = destroyedError();
    this.#finalError = error;
    const attempt = this.#attempt;
    attempt?.giveUp(error);
    const endings = [...this.#endings].map(async (ending) => ending(error));
    this.#endings.clear();
    await Promise.allSettled([...endings, this.#endProcesses(attempt), ...this.#awaited]);
    for (const listener of this.#afterProcesses) listener();
    await attempt?.cleanUps.run();
  }

  async #endProcesses(attempt: Attempt | undefined): Promise<void> {
    if (!attempt) return;
    const { commands } = (await attempt.outcome).backend;
    await attempt.cleanUps.attempt("end the env's processes", () => terminate((name) => commands.signalAll(name)));
  }
}

function destroyedError(): EnvError {
  return new EnvError("destroyed", "The env has been destroyed. Create a new one.");
}
