import type { CaseResult, ConformanceReport } from "../types.ts";

/** A status, with the expected failures told apart. */
export type Verdict = CaseResult["status"] | "failedAsExpected" | "passedUnexpectedly";

export function verdictOf({ status, expectedToFail }: CaseResult): Verdict {
  if (!expectedToFail) return status;
  return status === "failed" ? "passedUnexpectedly" : "failedAsExpected";
}

export function countOf({ results }: ConformanceReport, verdict: Verdict): number {
  return results.filter((result) => verdictOf(result) === verdict).length;
}

/** As in `5 passed, 0 failed, 2 skipped`. An unexpected pass counts as failed. */
export function describeCounts(report: ConformanceReport): string {
  const { passed, failed, skipped } = report.counts;
  const expected = countOf(report, "failedAsExpected");
  const usual = `${passed} passed, ${failed} failed, ${skipped - expected} skipped`;
  return expected === 0 ? usual : `${usual}, ${expected} failed as expected`;
}

/** Why a case fails the run. An unexpected pass breaks no clause. */
export function explain(result: CaseResult): string {
  const { title, message = "", clause } = result;
  return `${title}\n${message}${verdictOf(result) === "failed" ? `\nThe contract: ${clause}` : ""}`;
}
