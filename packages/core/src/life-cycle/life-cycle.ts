import { throwIfAborted, untilAborted } from "../abort.ts";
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
  readonly logger: Required<Logger>;
  readonly #implementation: EnvImplementation;
  readonly #options: CommonOptions;
  readonly #endings: Set<Ending> = new Set();
  readonly #awaited: Set<Promise<unknown>> = new Set();
  readonly #destroyCalled: AbortController = new AbortController();
  #attempt: Attempt | undefined;
  #connection: Connection | undefined;
  #finalError: EnvError | undefined;
  #destroying: Promise<void> | undefined;
  #suspension: Promise<void> | undefined;
  #onConnected: (connection: Connection) => void = () => {};
  #onOver: () => void = () => {};

  constructor(implementation: EnvImplementation, options: CommonOptions) {
    this.#implementation = implementation;
    this.#options = options;
    this.logger = completeLogger(options.logger);
  }

  get connection(): Connection | undefined {
    return this.#connection;
  }

  get isDestroying(): boolean {
    return this.#destroying !== undefined;
  }

  /** Fires when `destroy` is called, with the error for what that ends. */
  get destroySignal(): AbortSignal {
    return this.#destroyCalled.signal;
  }

  /** Whether `suspend` has succeeded or is under way. */
  get isSuspending(): boolean {
    return this.#suspension !== undefined;
  }

  throwIfSuspending(): void {
    if (this.#suspension) throw suspendedError();
  }

  /** Lets a call in, connecting if need be. */
  async connect(abortSignal: AbortSignal | undefined): Promise<Connection> {
    if (this.#finalError) throw this.#finalError;
    this.throwIfSuspending();
    throwIfAborted(abortSignal);
    if (this.#connection) return this.#connection;
    if (!this.#attempt || this.#attempt.over) {
      this.#attempt = new Attempt(this.#implementation, this.#options, this.logger, this.#attempt);
      this.awaitAtDestroy(
        this.#attempt.outcome.then((connection) => this.#onConnected((this.#connection = connection))),
      );
    }
    return this.#attempt.join(abortSignal);
  }

  /** For the one part of an env that keeps state between calls. It is over when its processes have ended or changed owner. */
  observe(onConnected: (connection: Connection) => void, onOver: () => void): void {
    this.#onConnected = onConnected;
    this.#onOver = onOver;
  }

  /** Takes note of a call's failure, in case it is one that every later call must answer too. */
  notice(thrown: unknown): void {
    if (!(thrown instanceof EnvError && FINAL_CODES.has(thrown.code))) return;
    this.#finalError ??= new EnvError(thrown.code, thrown.message, { reason: thrown.reason, cause: thrown.cause });
  }

  /** Makes `destroy` and `suspend` wait for `work` before they touch the target. */
  awaitAtDestroy(work: Promise<unknown>): void {
    const forget = (): void => void this.#awaited.delete(work);
    this.#awaited.add(work);
    work.then(forget, forget);
  }

  /** Has `destroy` or `suspend` call `ending`, or calls it now if one has begun. Gives a function that cancels this. */
  endAtDestroy(ending: Ending): () => void {
    if (this.#destroying) void ending(destroyedError());
    else if (this.#suspension) void ending(suspendedError());
    else this.#endings.add(ending);
    return () => void this.#endings.delete(ending);
  }

  /** Runs a step of a connected env that has no caller to fail to. A failure is logged. */
  async cleanUp(description: string, step: () => Promise<void>): Promise<void> {
    await this.#attempt?.cleanUps.attempt(description, step);
  }

  /**
   * Ends the calls in flight, has `pause` pause the sandbox, and frees what is on this side. Callers share one outcome.
   * Once `pause` has begun it is seen through, since a caller who left could not know who owns the sandbox.
   */
  suspend(pause: () => Promise<void>, abortSignal: AbortSignal | undefined): Promise<void> {
    if (this.#finalError && !this.#suspension) throw this.#finalError;
    this.#suspension ??= untilAborted(this.#endCalls(suspendedError()), abortSignal)
      .then(pause)
      .then(
        () => {
          this.#finalError = suspendedError();
          this.#onOver();
          return this.#attempt?.cleanUps.run();
        },
        (thrown: unknown) => {
          this.#suspension = undefined;
          throw thrown;
        },
      );
    return this.#suspension;
  }

  destroy(): Promise<void> {
    const tearDown = (): Promise<void> => this.#tearDown();
    this.#destroying ??= settledWithin(this.#suspension?.catch(tearDown) ?? tearDown(), DESTROY_LIMIT_MS).then(
      (done) => {
        if (!done)
          this.logger.warn("destroy has not finished in time. What the env created stays if this process ends first.");
      },
    );
    this.#destroyCalled.abort(destroyedError());
    return this.#destroying;
  }

  async #tearDown(): Promise<void> {
    const error = destroyedError();
    this.#finalError = error;
    const attempt = this.#attempt;
    attempt?.giveUp(error);
    await Promise.allSettled([this.#endCalls(error), this.#endProcesses(attempt)]);
    this.#onOver();
    await attempt?.cleanUps.run();
  }

  #endCalls(error: EnvError): Promise<unknown> {
    const endings = [...this.#endings].map(async (ending) => ending(error));
    this.#endings.clear();
    return Promise.allSettled([...endings, ...this.#awaited]);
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

function suspendedError(): EnvError {
  const message =
    "suspend has been called on the env. Create a new one, with the handle that it gives as the resume option.";
  return new EnvError("destroyed", message, { reason: "suspended" });
}
