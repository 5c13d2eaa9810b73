import { abortedError, untilAborted } from "../abort.ts";
import { terminate } from "../commands/terminate.ts";
import type { Backend, EnvImplementation } from "../contract/backend.ts";
import type { CommonOptions, Logger } from "../contract/common-options.ts";
import { EnvError, messageOf } from "../errors.ts";
import { notSupported } from "../not-supported.ts";
import { Timer } from "../timer.ts";
import { CleanUps } from "./clean-ups.ts";
import { type Connection, setUpConnection } from "./connection.ts";

const DEFAULT_CONNECT_TIMEOUT_MS = 30_000;
const DEFAULT_LEASE_MS = 300_000;

/** One attempt to connect, shared by all callers that wait for it. If it fails, it runs the adapter's clean-ups. */
export class ConnectAttempt {
  readonly cleanUps: CleanUps;
  /** Resolves once the env is connected. After a failure, it rejects only when the clean-ups have run. */
  readonly outcome: Promise<Connection>;
  readonly #controller: AbortController = new AbortController();
  #waiting: number = 0;
  #connected: boolean = false;

  constructor(
    implementation: EnvImplementation,
    options: CommonOptions,
    logger: Required<Logger>,
    previous?: ConnectAttempt,
  ) {
    this.cleanUps = new CleanUps(logger);
    this.outcome = this.#run(implementation, options, logger, previous);
  }

  /** Whether it has failed or been cancelled, so that the next caller needs a new attempt. */
  get hasFailed(): boolean {
    return this.#controller.signal.aborted;
  }

  /** Waits for the outcome. When the last waiting caller aborts, the attempt is cancelled. */
  async join(abortSignal: AbortSignal | undefined): Promise<Connection> {
    const { signal } = this.#controller;
    this.#waiting++;
    try {
      return await untilAborted(untilAborted(this.outcome, signal), abortSignal);
    } catch (thrown) {
      throw signal.aborted ? signal.reason : thrown;
    } finally {
      if (--this.#waiting === 0 && abortSignal?.aborted) this.cancel(abortedError(abortSignal));
    }
  }

  /** Rejects the waiting callers at once. The clean-ups run afterwards. */
  cancel(error: EnvError): void {
    if (!this.#connected) this.#controller.abort(error);
  }

  async #run(
    implementation: EnvImplementation,
    options: CommonOptions,
    logger: Required<Logger>,
    previous: ConnectAttempt | undefined,
  ): Promise<Connection> {
    const abortSignal = this.#controller.signal;
    const connectTimeoutMs = options.connectTimeoutMs ?? DEFAULT_CONNECT_TIMEOUT_MS;
    let longSteps = 0;
    const timer = new Timer(connectTimeoutMs, () => {
      if (longSteps === 0) this.cancel(timeoutError(implementation.kind, connectTimeoutMs));
    });
    const takeTime = <T>(step: Promise<T>): Promise<T> => {
      if (options.connectTimeoutMs !== undefined) return step;
      longSteps++;
      return step.finally(() => {
        longSteps--;
        timer.restart();
      });
    };
    let backend: Backend | undefined;
    try {
      // A cancelled attempt to resume may still be pausing the same sandbox again, so this attempt waits for it.
      if (options.resume && previous) await previous.outcome.catch(() => {}).then(() => abortSignal.throwIfAborted());
      backend = await implementation.open({
        abortSignal,
        connectTimeoutMs,
        leaseMs: options.leaseMs ?? DEFAULT_LEASE_MS,
        isConnected: () => this.#connected,
        takeTime,
        logger,
        defer: (description, step) => this.cleanUps.defer(description, step),
      });
      abortSignal.throwIfAborted();
      if (options.resume && !backend.suspend && !implementation.reattaches)
        throw notSupported("suspend", "Leave out the resume option.");
      const connection = await setUpConnection(backend, options, abortSignal);
      abortSignal.throwIfAborted();
      this.#connected = true;
      return connection;
    } catch (thrown) {
      timer.cancel();
      const commands = backend?.commands;
      if (commands)
        await this.cleanUps.runStep("end what init started", () => terminate((name) => commands.signalAll(name)));
      await this.cleanUps.run();
      this.cancel(thrown instanceof EnvError ? thrown : connectFailure(implementation.kind, thrown));
      throw abortSignal.reason;
    } finally {
      timer.cancel();
    }
  }
}

function connectFailure(kind: string, cause: unknown): EnvError {
  return new EnvError("connect_failed", `The ${kind} env could not connect: ${messageOf(cause)}`, { cause });
}

function timeoutError(kind: string, timeoutMs: number): EnvError {
  const message = `The ${kind} env timed out: it did not connect within ${timeoutMs} ms. Check the target, or raise connectTimeoutMs.`;
  return new EnvError("connect_failed", message, { reason: "timeout" });
}
