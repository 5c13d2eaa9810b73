import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { ConfigError, type ExecutionEnv } from "@execenv/core";
import { Slots, show } from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";
import { cases } from "../cases/index.ts";
import { type Case, describeCase } from "../kit/case.ts";
import { createContext, Skip } from "../kit/context.ts";
import { describeFailure, must } from "../kit/expect.ts";
import type { Fixture } from "../kit/fixture.ts";
import type { ConformanceOptions, RunnerOptions } from "../options.ts";
import type { CaseResult, ExpectedFailures } from "../types.ts";
import { DeadlineError, within } from "./deadline.ts";
import { EnvOwner } from "./env-owner.ts";
import { applyExpectation, type Outcome } from "./expectations.ts";
import { Folders } from "./folders.ts";

const DEFAULT_DEADLINE_MS = 60_000;
const MAX_MESSAGE_LENGTH = 4000;

/** The shared env could not start. The case itself has not run, so this never counts as an expected failure. */
class StartError extends Error {}

export class Runner {
  /** The env that cases share, once it has connected. */
  env: ExecutionEnv | undefined;
  readonly #suite: ConformanceOptions;
  readonly #slow: boolean;
  readonly #expectedFailures: ExpectedFailures;
  readonly #abortSignal: AbortSignal;
  readonly #deadlineMs: number;
  readonly #owner: EnvOwner;
  /** The cases' folders on the shared env. Clearing this makes the next case create a new shared env. */
  #shared: Promise<Folders> | undefined;
  readonly #exclusiveLock: Slots = new Slots(1);

  constructor(suite: ConformanceOptions, { slow = false, expectedFailures = {}, abortSignal }: RunnerOptions) {
    this.#suite = suite;
    this.#slow = slow;
    this.#expectedFailures = expectedFailures;
    this.#abortSignal = AbortSignal.any(abortSignal ? [abortSignal] : []);
    setMaxListeners(0, this.#abortSignal);
    this.#deadlineMs = suite.deadlineMs ?? DEFAULT_DEADLINE_MS;
    this.#owner = new EnvOwner(suite.create);
  }

  async run(id: string): Promise<CaseResult> {
    const found = cases.find((each) => each.id === id);
    if (!found) throw new ConfigError("config.invalid", `No case has the id ${show(id)}.`);
    return found.exclusive ? this.#exclusiveLock.run(() => this.#runNow(found)) : this.#runNow(found);
  }

  async #runNow(found: Case): Promise<CaseResult> {
    const start = performance.now();
    const reason = this.#expectedFailures[found.id];
    const outcome = await this.#runBody(found).then(
      () => applyExpectation({ status: "passed" }, reason),
      (thrown: unknown) =>
        applyExpectation(this.#outcomeOfError(thrown), thrown instanceof StartError ? undefined : reason),
    );
    return { ...describeCase(found), ...outcome, durationMs: Math.round(performance.now() - start) };
  }

  async close(): Promise<void> {
    // Ignore a `destroy` that throws or hangs: the `destroy.*` cases report that.
    await within(this.#deadlineMs, "destroy", () => this.#owner.close()).catch(() => {});
  }

  #outcomeOfError(thrown: unknown): Outcome {
    if (thrown instanceof Skip) return { status: "skipped", message: thrown.message };
    if (this.#abortSignal.aborted) return { status: "skipped", message: "The run was aborted." };
    const text = describeFailure(thrown);
    const message = text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}…` : text;
    return { status: "failed", message };
  }

  async #runBody({ run, slowMs }: Case): Promise<void> {
    if (slowMs && !this.#slow) throw new Skip("It is slow, and slow cases were not asked for.");
    this.#abortSignal.throwIfAborted();
    // A rejection is cached too, so an env that cannot start is tried once and not once per case.
    const shared = (this.#shared ??= this.#openSharedEnv());
    const folders = await shared;
    const owner = new EnvOwner(this.#suite.create);
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);
    let ctx: Fixture | undefined;

    const failures: unknown[] = [];
    const body = async (): Promise<void> => {
      ctx = await folders.take();
      ended.signal.throwIfAborted();
      await run(createContext(ctx, (options) => owner.create(options), this.#suite.faults ?? {}, ended.signal));
    };
    const cleanUp = async (): Promise<void> => {
      ended.abort();
      await owner.close();
      if (ctx) await folders.release(ctx, failures.length > 0 || slowMs !== undefined);
    };
    const recordFailure = (thrown: unknown): void => {
      failures.push(thrown);
      // After a hang the shared env may be stuck, so later cases get a new one.
      if (thrown instanceof DeadlineError && this.#shared === shared) this.#shared = undefined;
    };
    await within(this.#deadlineMs + (slowMs ?? 0), "The case", body, this.#abortSignal).catch(recordFailure);
    await within(this.#deadlineMs, "The clean-up after the case", cleanUp).catch(recordFailure);
    if (failures.length > 0) throw failures[0];
  }

  async #openSharedEnv(): Promise<Folders> {
    const open = async (): Promise<Folders> => {
      const env = await this.#owner.create({});
      await must(env.connect());
      this.env = env;
      const folder = await must(env.createTempDir("conformance-"));
      const { stdout } = await must(env.exec(`cd ${quote(folder)} && pwd -P`));
      // Validate the path strictly, because the suite later runs `rm -rf` below it.
      assert.match(stdout, /^\/.*conformance-.*\n$/, `A command cannot enter ${show(folder)}: ${show(stdout)}.`);
      return new Folders(env, stdout.slice(0, -1));
    };
    try {
      return await within(this.#deadlineMs, "The first calls", open, this.#abortSignal);
    } catch (thrown) {
      const message = `The env could not be started. ${describeFailure(thrown, { locate: false })}`;
      throw new StartError(message, { cause: thrown });
    }
  }
}
