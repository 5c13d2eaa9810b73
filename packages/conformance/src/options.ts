import type { CommonOptions, ExecutionEnv } from "@execenv/core";
import { type OptionsOf, type Rule, required, rules } from "@execenv/core/adapter";
import { liveObject } from "@execenv/core/internal";
import type { FaultHooks } from "./kit/fault-hooks.ts";
import { expectedFailuresRule } from "./runner/expectations.ts";
import { filterRule } from "./runner/filter.ts";
import type { CaseResult } from "./types.ts";

const MAX_DEADLINE_MS = 24 * 60 * 60 * 1000;

export const suiteRules = {
  /** Creates an env that is not yet connected, with `options` overriding your own. The suite destroys each env. */
  create: required(rules.callback as Rule<(options: CommonOptions) => ExecutionEnv | Promise<ExecutionEnv>>),
  faults: liveObject<FaultHooks>("an object of hooks"),
  /** The name shown in reports, such as a lane's name. The env's `kind` by default. */
  name: rules.text,
  /** How long a case may take before it fails. 60 s by default. Slow cases get extra time. */
  deadlineMs: rules.integer(1, MAX_DEADLINE_MS),
};

/** Options of {@link createConformance}. */
export interface ConformanceOptions extends OptionsOf<typeof suiteRules> {}

export const runnerRules = {
  /** Run the slow cases too. Otherwise they are reported as skipped. */
  slow: rules.boolean,
  /** Cases that may fail without failing the run, but must not pass. An unknown id is a `ConfigError`. */
  expectedFailures: expectedFailuresRule,
  /** Stops the running cases. They still clean up. */
  abortSignal: rules.abortSignal,
};

/** Options of {@link ConformanceSuite.open}. */
export interface RunnerOptions extends OptionsOf<typeof runnerRules> {}

export const runRules = {
  ...runnerRules,
  /** Cases that do not match are left out of the report. A filter that matches no case is a `ConfigError`. */
  filter: filterRule,
  /** How many cases run at once. 6 by default. */
  concurrency: rules.integer(1),
  /** Called as each case ends. If it throws, the run cleans up and rejects with that error. */
  onResult: rules.callback as Rule<(result: CaseResult) => void>,
};

/** Options of {@link ConformanceSuite.run}. */
export interface RunOptions extends OptionsOf<typeof runRules> {}
