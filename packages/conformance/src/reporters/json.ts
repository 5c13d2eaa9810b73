import type { ConformanceReport } from "../types.ts";
import { escapeUnits } from "./escape.ts";

/** What JSON allows raw, but a terminal would obey or hide. */
const INVISIBLE = /[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]/gu;

/** The report as JSON, which parses to an equal report. It ends with a newline. */
export function formatJson(report: ConformanceReport): string {
  return `${JSON.stringify(report, undefined, 2).replace(INVISIBLE, escapeUnits)}\n`;
}
