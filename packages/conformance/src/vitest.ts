import { checkOptions, rules, show } from "@execenv/core/adapter";
import { afterAll, describe, test } from "vitest";
import { expectedFailuresRule } from "./runner/expectations.ts";
import { filterRule, selectCases } from "./runner/filter.ts";
import type { ConformanceSuite } from "./runner/suite.ts";
import type { CaseFilter, ExpectedFailures } from "./types.ts";

/** Options of {@link registerConformance}. */
export interface RegisterOptions {
  filter?: CaseFilter | undefined;
  /** Run the slow cases too. */
  slow?: boolean | undefined;
  /** The ids of all cases that should skip. If given, an unlisted skip fails, and so does a listed case that runs. */
  skips?: readonly string[] | undefined;
  /** Cases that are reported as skipped if they fail, and fail if they pass. Do not list them in `skips`. */
  expectedFailures?: ExpectedFailures | undefined;
}

/** Registers one vitest test per case. The tests run concurrently, up to vitest's `maxConcurrency`. */
export function registerConformance(name: string, suite: ConformanceSuite, options: RegisterOptions = {}): void {
  checkOptions("registerConformance", options, {
    filter: filterRule,
    slow: rules.boolean,
    expectedFailures: expectedFailuresRule,
    skips: rules.listOf((id) => (suite.cases.some((each) => each.id === id) ? undefined : `is no case: ${show(id)}`)),
  });
  const { filter, slow, skips, expectedFailures } = options;

  describe(name, () => {
    const runner = suite.open({ slow, expectedFailures });
    // Timeouts are off (0) because the runner has its own deadlines, with better messages.
    afterAll(() => runner.close(), 0);

    for (const { id, title } of selectCases(suite.cases, filter)) {
      test(`${id}: ${title}`, { concurrent: true, timeout: 0 }, async (context) => {
        const { status, message, clause, expectedToFail } = await runner.run(id);
        if (status === "failed") throw new Error(`${message}\nThe contract: ${clause}`);
        if (skips && !expectedToFail && skips.includes(id) !== (status === "skipped")) {
          throw new Error(message ? `Skipped, but not listed in skips: ${message}` : "Passed, but listed in skips.");
        }
        if (status === "skipped") context.skip(message);
      });
    }
  });
}
