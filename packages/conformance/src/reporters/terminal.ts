import type { CaseResult, ConformanceReport } from "../types.ts";
import { safeLine, safeLines } from "./escape.ts";
import { describeCounts, verdictOf } from "./verdict.ts";

/** Options of the terminal reporter. */
export interface TerminalOptions {
  /** Use ANSI colours. False by default. */
  color?: boolean | undefined;
}

const LABELS = {
  passed: "pass",
  failed: "FAIL",
  skipped: "skip",
  failedAsExpected: "xfail",
  passedUnexpectedly: "XPASS",
} as const;
const COLORS = { passed: 32, failed: 31, skipped: 33 } as const;

/** Formats one result as a line, followed by the reason for a failure or skip. Suitable for `onResult`. */
export function formatResult(result: CaseResult, options: TerminalOptions = {}): string {
  const { id, title, clause, status, message } = result;
  const details = message === undefined ? [] : safeLines(message);
  const verdict = verdictOf(result);
  if (verdict === "failed") details.push(`The contract: ${safeLine(clause)}`);
  return `${colorize(LABELS[verdict], status, options)}  ${safeLine(id)}: ${safeLine(title)}\n${indent(details)}`;
}

/** Formats the summary of a run: the ids of the failed cases, and the counts. */
export function formatSummary(report: ConformanceReport, options: TerminalOptions = {}): string {
  const { name, results, durationMs, aborted, ok } = report;
  const totals = describeCounts(report);
  const ending = `${aborted ? ", aborted after" : " in"} ${(durationMs / 1000).toFixed(1)} s`;
  return `\n${listFailures(results)}${safeLine(name)}: ${colorize(totals, ok ? "passed" : "failed", options)}${ending}\n`;
}

/** Formats a whole report: every result, and then the summary. */
export function formatTerminal(report: ConformanceReport, options: TerminalOptions = {}): string {
  return report.results.map((result) => formatResult(result, options)).join("") + formatSummary(report, options);
}

/** Lists the failed ids, or the message if several cases all failed with the same one, as when the env cannot start. */
function listFailures(results: readonly CaseResult[]): string {
  const failed = results.filter(({ status }) => status === "failed");
  const [reason, ...others] = new Set(failed.map(({ message }) => message ?? ""));
  if (reason === undefined) return "";
  if (failed.length > 1 && others.length === 0) return `Failed, all for one reason:\n${indent(safeLines(reason))}`;
  return `Failed: ${failed.map(({ id }) => safeLine(id)).join(" ")}\n`;
}

/** The "|" prefix stops text from the target from looking like a result line or a command to a CI runner. */
function indent(lines: readonly string[]): string {
  return lines.map((line) => `      | ${line}\n`).join("");
}

function colorize(text: string, status: CaseResult["status"], { color }: TerminalOptions): string {
  return color ? `\x1b[${COLORS[status]}m${text}\x1b[39m` : text;
}
