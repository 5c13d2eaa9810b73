import type { CaseResult, ConformanceReport } from "../types.ts";
import { safeLine, safeLines } from "./escape.ts";

const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

/** The report as JUnit XML, with one `testcase` for each case. An aborted run has one more, with an `error`. */
export function formatJunit({ name, counts, results, durationMs, startedAt, aborted }: ConformanceReport): string {
  const totals = {
    name,
    tests: results.length + Number(aborted),
    failures: counts.failed,
    errors: Number(aborted),
    time: durationMs / 1000,
  };
  const abortion = `    <testcase${attributes({ classname: name, name: "The run ends" })}><error message="The run was aborted."/></testcase>`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites${attributes(totals)}>`,
    `  <testsuite${attributes({ ...totals, skipped: counts.skipped, timestamp: startedAt })}>`,
    ...results.map((result) => `    ${testCase(name, result)}`),
    ...(aborted ? [abortion] : []),
    "  </testsuite>",
    "</testsuites>",
    "",
  ].join("\n");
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
