import { formatResult } from "@execenv/conformance";
import { expect } from "vitest";

const idsOf = (results) => new Set(results.map(({ id }) => id));

/** Asserts that a report has exactly the cases `ids`, that exactly `skips` were skipped, and that the rest passed. */
export function expectReport(report, ids, skips = []) {
  const withStatus = (wanted) => report.results.filter(({ status }) => status === wanted);
  expect(
    withStatus("failed")
      .map((result) => formatResult(result))
      .join(""),
  ).toBe("");
  expect(idsOf(withStatus("skipped"))).toEqual(new Set(skips));
  expect(idsOf(report.results)).toEqual(new Set(ids));
}
