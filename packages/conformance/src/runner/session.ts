import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { ConfigError, type ExecutionEnv } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { cases } from "../cases/index.ts";
import { type Case, describeCase } from "../kit/case.ts";
import { createContext, Skip } from "../kit/context.ts";
import { describeFailure, must } from "../kit/expect.ts";
import { quote } from "../kit/shell-text.ts";
import type { Site } from "../kit/site.ts";
import type { CaseResult, ConformanceOptions, ConformanceSession, ExpectedFailures, SessionOptions } from "../types.ts";
import { DeadlineError, within } from "./deadline.ts";
import { EnvOwner } from "./env-owner.ts";
import { applyExpectation, type Outcome } from "./expectations.ts";
import { Folders } from "./folders.ts";

const DEFAULT_DEADLINE_MS = 60_000;
const MAX_MESSAGE_LENGTH = 4000;

/** No case has run, so this is no case's expected failure. */
class StartError extends Error {}

export class Session implements ConformanceSession {
  /** The shared env, once one has connected. */
  env: ExecutionEnv | undefined;
  readonly #suite: ConformanceOptions;
  readonly #slow: boolean;
  readonly #expectedFailures: ExpectedFailures;
  readonly #abortSignal: AbortSignal;
  readonly #deadlineMs: number;
  readonly #owner: EnvOwner;
  /** On the shared env. */
  #shared: Promise<Folders> | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(suite: ConformanceOptions, { slow = false, expectedFailures = {}, abortSignal }: SessionOptions) {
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
    if (!found.takesTurns) return this.#runNow(found);
    const result = this.#turn.then(() => this.#runNow(found));
    this.#turn = result;
    return result;
  }

  async #runNow(found: Case): Promise<CaseResult> {
    const start = performance.now();
    const reason = this.#expectedFailures[found.id];
    const outcome = await this.#attempt(found).then(
      () => applyExpectation({ status: "passed" }, reason),
      (thrown: unknown) => applyExpectation(this.#judge(thrown), thrown instanceof StartError ? undefined : reason),
    );
    return { ...describeCase(found), ...outcome, durationMs: Math.round(performance.now() - start) };
  }

  async close(): Promise<void> {
    // A `destroy` that throws or hangs is for the life cycle cases to report.
    await within(this.#deadlineMs, "destroy", () => this.#owner.close()).catch(() => {});
  }

  #judge(thrown: unknown): Outcome {
    if (thrown instanceof Skip) return { status: "skipped", message: thrown.message };
    if (this.#abortSignal.aborted) return { status: "skipped", message: "The run was aborted." };
    const text = describeFailure(thrown);
    const message = text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}…` : text;
    return { status: "failed", message };
  }

  async #attempt({ run, slowMs }: Case): Promise<void> {
    if (slowMs && !this.#slow) throw new Skip("It is slow, and slow cases were not asked for.");
    this.#abortSignal.throwIfAborted();
    // A failure is kept, so that an env which cannot start costs one attempt and not one for each case.
    const shared = (this.#shared ??= this.#share());
    const folders = await shared;
    const owner = new EnvOwner(this.#suite.create);
    const ended = new AbortController();
    setMaxListeners(0, ended.signal);
    let site: Site | undefined;

    const failures: unknown[] = [];
    const body = async (): Promise<void> => {
      site = await folders.take();
      ended.signal.throwIfAborted();
      await run(createContext(site, (options) => owner.create(options), this.#suite.faults ?? {}, ended.signal));
    };
    const cleanUp = async (): Promise<void> => {
      ended.abort();
      await owner.close();
      if (site) await folders.giveBack(site, failures.length > 0 || slowMs !== undefined);
    };
    const note = (thrown: unknown): void => {
      failures.push(thrown);
      // What hung may have wedged the shared env, so later cases get a new one.
      if (thrown instanceof DeadlineError && this.#shared === shared) this.#shared = undefined;
    };
    await within(this.#deadlineMs + (slowMs ?? 0), "The case", body, this.#abortSignal).catch(note);
    await within(this.#deadlineMs, "The clean-up after the case", cleanUp).catch(note);
    if (failures.length > 0) throw failures[0];
  }

  async #share(): Promise<Folders> {
    const open = async (): Promise<Folders> => {
      const env = await this.#owner.create({});
      await must(env.connect());
      this.env = env;
      const folder = await must(env.createTempDir("conformance-"));
      const { stdout } = await must(env.exec(`cd ${quote(folder)} && pwd -P`));
      // Everything that the cases remove lies below this answer.
      assert.match(stdout, /^\/.*conformance-.*\n$/, `A command cannot enter ${show(folder)}: ${show(stdout)}.`);
      return new Folders(env, stdout.slice(0, -1));
    };
    try {
      return await within(this.#deadlineMs, "The first calls", open, this.#abortSignal);
    } catch (thrown) {
      throw new StartError(`The env could not be started. ${describeFailure(thrown, { locate: false })}`, {
        cause: thrown,
      });
    }
  }
}
