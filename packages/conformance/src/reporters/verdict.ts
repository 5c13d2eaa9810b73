import type { CaseResult, ConformanceReport } from "../types.ts";

/** A result's status, with separate values for cases that were expected to fail. */
export type Verdict = CaseResult["status"] | "failedAsExpected" | "passedUnexpectedly";

export function verdictOf({ status, expectedToFail }: CaseResult): Verdict {
  if (!expectedToFail) return status;
  return status === "failed" ? "passedUnexpectedly" : "failedAsExpected";
}

export function countOf({ results }: ConformanceReport, verdict: Verdict): number {
  return results.filter((result) => verdictOf(result) === verdict).length;
}

/** Returns text such as `5 passed, 0 failed, 2 skipped`. An unexpected pass counts as failed. */
export function describeCounts(report: ConformanceReport): string {
  const { passed, failed, skipped } = report.counts;
  const expected = countOf(report, "failedAsExpected");
  const usual = `${passed} passed, ${failed} failed, ${skipped - expected} skipped`;
  return expected === 0 ? usual : `${usual}, ${expected} failed as expected`;
}

/** Describes a failed result. It cites the contract's clause, unless the failure is an unexpected pass. */
export function explain(result: CaseResult): string {
  const { title, message = "", clause } = result;
  return `${title}\n${message}${verdictOf(result) === "failed" ? `\nThe contract: ${clause}` : ""}`;
}
