import type { ConformanceReport } from "../types.ts";
import { escapeUnits } from "./escape.ts";

/** Characters that JSON does not escape, but that a terminal would interpret or not display. */
const INVISIBLE = /[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Formats a report, or a list of reports, as JSON with a final newline. Parsing it gives an equal value. */
export function formatJson(report: ConformanceReport | readonly ConformanceReport[]): string {
  return `${JSON.stringify(report, undefined, 2).replace(INVISIBLE, escapeUnits)}\n`;
}
