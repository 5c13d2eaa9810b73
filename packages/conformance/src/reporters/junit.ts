import type { CaseResult, ConformanceReport } from "../types.ts";
import { safeLine, safeLines } from "./escape.ts";

const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** Formats JUnit XML: a `testsuite` per report, a `testcase` per case, and one with an `error` for an aborted run. */
export function formatJunit(report: ConformanceReport | readonly ConformanceReport[]): string {
  const reports = [report].flat();
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes(totalsOf(reports))}>`,
    ...reports.flatMap(testSuite),
    "</testsuites>",
    "",
  ].join("\n");
}

function totalsOf(reports: readonly ConformanceReport[]): Record<string, string | number> {
  const sum = (part: (report: ConformanceReport) => number): number =>
    reports.reduce((total, report) => total + part(report), 0);
  return {
    name: reports.map(({ name }) => name).join(", "),
    tests: sum(({ results, aborted }) => results.length + Number(aborted)),
    failures: sum(({ counts }) => counts.failed),
    errors: sum(({ aborted }) => Number(aborted)),
    time: sum(({ durationMs }) => durationMs) / 1000,
  };
}

function testSuite(report: ConformanceReport): string[] {
  const { name, counts, results, startedAt, aborted } = report;
  const abortedCase = `    <testcase${attributes({ classname: name, name: "The run ends" })}><error message="The run was aborted."/></testcase>`;
  return [
    `  <testsuite${attributes({ ...totalsOf([report]), skipped: counts.skipped, timestamp: startedAt })}>`,
    ...results.map((result) => `    ${testCase(name, result)}`),
    ...(aborted ? [abortedCase] : []),
    "  </testsuite>",
  ];
}

function testCase(classname: string, { id, title, clause, status, message = "", durationMs }: CaseResult): string {
  const start = `<testcase${attributes({ classname, name: `${id}: ${title}`, time: durationMs / 1000 })}`;
  if (status === "passed") return `${start}/>`;
  if (status === "skipped") return `${start}><skipped${attributes({ message })}/></testcase>`;
  const lines = safeLines(`${message}\nThe contract: ${clause}`);
  const failure = `<failure${attributes({ message: lines[0] ?? "" })}>${escapeXml(lines.join("\n"))}</failure>`;
  return `${start}>${failure}</testcase>`;
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escapeXml(safeLine(String(value)))}"`)
    .join("");
}

function escapeXml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => ENTITIES[character] ?? character);
}
