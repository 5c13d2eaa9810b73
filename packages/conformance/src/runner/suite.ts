import { checkOptions } from "@execenv/core/adapter";
import { cases } from "../cases/index.ts";
import { describeCase } from "../kit/case.ts";
import { faultRules } from "../kit/fault-hooks.ts";
import type { ConformanceOptions, RunnerOptions, RunOptions } from "../options.ts";
import { runnerRules, runRules, suiteRules } from "../options.ts";
import type { CaseResult, ConformanceCase, ConformanceReport } from "../types.ts";
import { selectCases } from "./filter.ts";
import { Runner } from "./runner.ts";

const DEFAULT_CONCURRENCY = 6;

/** Runs single cases, for integration with a test framework. Cases share one env unless they need their own. */
export interface CaseRunner {
  /** Runs one case. Calls may overlap. It rejects only for an unknown id. */
  run(id: string): Promise<CaseResult>;
  /** Destroys the shared env. Call it when every `run` has ended. */
  close(): Promise<void>;
}

/** The conformance cases, together with the function that creates the envs to test. */
export interface ConformanceSuite {
  readonly cases: readonly ConformanceCase[];
  /** Runs the cases. Failures, including an env that throws or hangs, go into the report. Invalid options reject. */
  run(options?: RunOptions): Promise<ConformanceReport>;
  /** Returns a runner for single cases. It does no I/O until the first case runs. */
  open(options?: RunnerOptions): CaseRunner;
}

/** Creates a suite that tests the envs from `options.create`, without I/O. Invalid options throw a `ConfigError`. */
export function createConformance(options: ConformanceOptions): ConformanceSuite {
  checkOptions("createConformance", options, suiteRules);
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
