import { checkOptions, expecting, type Rules, rules } from "@execenv/core/adapter";
import { cases } from "../cases/index.ts";
import { describeCase } from "../kit/case.ts";
import type {
  CaseResult,
  ConformanceCase,
  ConformanceOptions,
  ConformanceReport,
  ConformanceSuite,
  FaultHooks,
  RunnerOptions,
  RunOptions,
} from "../types.ts";
import { expectedFailuresRule } from "./expectations.ts";
import { filterRule, selectCases } from "./filter.ts";
import { Runner } from "./runner.ts";

const DEFAULT_CONCURRENCY = 6;
const MAX_DEADLINE_MS = 24 * 60 * 60 * 1000;

const suiteRules: Rules<ConformanceOptions> = {
  create: rules.callback,
  faults: expecting("an object of hooks", (value) => typeof value === "object" && value !== null),
  name: rules.text,
  deadlineMs: rules.integer(1, MAX_DEADLINE_MS),
};
const faultRules: Rules<FaultHooks> = {
  cutTransport: rules.callback,
  stallTransport: rules.callback,
  loseEnvironment: rules.callback,
  smallDisk: rules.callback,
};
const runnerRules: Rules<RunnerOptions> = {
  slow: rules.boolean,
  expectedFailures: expectedFailuresRule,
  abortSignal: rules.abortSignal,
};
const runRules: Rules<RunOptions> = {
  ...runnerRules,
  filter: filterRule,
  concurrency: rules.integer(1),
  onResult: rules.callback,
};

/** Creates a suite that tests the envs from `options.create`, without I/O. Invalid options throw a `ConfigError`. */
export function createConformance(options: ConformanceOptions): ConformanceSuite {
  checkOptions("createConformance", options, suiteRules, ["create"]);
  checkOptions("createConformance's faults", options.faults ?? {}, faultRules);
  const described = cases.map(describeCase);
  return {
    cases: described,
    open(runnerOptions = {}) {
      checkOptions("suite.open", runnerOptions, runnerRules);
      return new Runner(options, runnerOptions);
    },
    async run(runOptions = {}) {
      checkOptions("suite.run", runOptions, runRules);
      return runCases(options, selectCases(described, runOptions.filter), runOptions);
    },
  };
}

async function runCases(
  suite: ConformanceOptions,
  selected: readonly ConformanceCase[],
  { concurrency = DEFAULT_CONCURRENCY, slow, expectedFailures, onResult, abortSignal }: RunOptions,
): Promise<ConformanceReport> {
  const startedAt = new Date().toISOString();
  const start = performance.now();
  const listenerFailed = new AbortController();
  const stopped = AbortSignal.any([listenerFailed.signal, ...(abortSignal ? [abortSignal] : [])]);
  const runner = new Runner(suite, { slow, expectedFailures, abortSignal: stopped });
  const results: CaseResult[] = [];

  // Slow cases start first, so that the other cases run while they wait.
  const queue = [...selected.entries()].sort(([, left], [, right]) => Number(right.slow) - Number(left.slow)).values();
  const worker = async (): Promise<void> => {
    for (const [index, { id }] of queue) {
      const result = await runner.run(id);
      results[index] = result;
      try {
        if (!listenerFailed.signal.aborted) onResult?.(result);
      } catch (thrown) {
        listenerFailed.abort(thrown);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(concurrency, selected.length) }, worker));
  const aborted = stopped.aborted;
  const target = runner.env?.target;
  await runner.close();
  listenerFailed.signal.throwIfAborted();

  const count = (status: CaseResult["status"]): number => results.filter((each) => each.status === status).length;
  return {
    version: 1,
    name: suite.name ?? runner.env?.kind ?? "env",
    ...(target && { target }),
    ok: !aborted && count("failed") === 0,
    aborted,
    startedAt,
    durationMs: Math.round(performance.now() - start),
    counts: { passed: count("passed"), failed: count("failed"), skipped: count("skipped") },
    results,
  };
}
