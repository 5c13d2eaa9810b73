import type { ConformanceReport } from "../types.ts";
import { codeBlock, inlineCode, table } from "./markdown-text.ts";
import { countOf, explain, type Verdict, verdictOf } from "./verdict.ts";

/** GitHub rejects a step summary over 1 MiB, and one escaped failure message can take 24 kB. */
const MAX_FAILURES_SHOWN = 30;

const CELLS: Readonly<Record<Verdict, string>> = {
  passed: "passed",
  failed: "**failed**",
  skipped: "skipped",
  failedAsExpected: "failed as expected",
  passedUnexpectedly: "**passed unexpectedly**",
};

/** Formats Markdown with a column per report: the counts, the cases that did not pass everywhere, and the failures. */
export function formatMarkdown(report: ConformanceReport | readonly ConformanceReport[]): string {
  const reports = [report].flat();
  return `${["## Conformance", totals(reports), ...differences(reports), ...failures(reports)].join("\n\n")}\n`;
}

function totals(reports: readonly ConformanceReport[]): string {
  const row = (label: string, cell: (report: ConformanceReport) => string | number): string[] => [
    label,
    ...reports.map((report) => String(cell(report))),
  ];
  const rowIfAny = (label: string, verdict: Verdict): string[][] =>
    reports.some((report) => countOf(report, verdict) > 0) ? [row(label, (report) => countOf(report, verdict))] : [];
  return table([
    row("Lane", ({ name }) => inlineCode(name)),
    row("Result", ({ ok, aborted }) => (ok ? "ok" : aborted ? "**aborted**" : "**failed**")),
    row("Passed", (report) => countOf(report, "passed")),
    row("Failed", (report) => countOf(report, "failed")),
    row("Skipped", (report) => countOf(report, "skipped")),
    ...rowIfAny("Failed as expected", "failedAsExpected"),
    ...rowIfAny("Passed unexpectedly", "passedUnexpectedly"),
    row("Time", ({ durationMs }) => `${(durationMs / 1000).toFixed(1)} s`),
  ]);
}

function differences(reports: readonly ConformanceReport[]): string[] {
  const columns = reports.map(({ results }) => new Map(results.map((result) => [result.id, CELLS[verdictOf(result)]])));
  const ids = new Set(columns.flatMap((column) => [...column.keys()]));
  const rows = [...ids]
    .map((id) => [inlineCode(id), ...columns.map((column) => column.get(id) ?? "not run")])
    .filter(([, ...cells]) => cells.some((cell) => cell !== CELLS.passed));
  return rows.length === 0 ? [] : [table([["Case", ...reports.map(({ name }) => inlineCode(name))], ...rows])];
}

function failures(reports: readonly ConformanceReport[]): string[] {
  const sections = reports.flatMap(({ name, results }) =>
    results
      .filter(({ status }) => status === "failed")
      .map((result) => `### ${inlineCode(result.id)} on ${inlineCode(name)}\n\n${codeBlock(explain(result))}`),
  );
  const rest = sections.length - MAX_FAILURES_SHOWN;
  return rest > 0 ? [...sections.slice(0, MAX_FAILURES_SHOWN), `The other formats explain ${rest} more.`] : sections;
}
