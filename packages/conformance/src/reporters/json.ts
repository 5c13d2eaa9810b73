import type { ConformanceReport } from "../types.ts";
import { escapeUnits } from "./escape.ts";

/** What JSON allows raw, but a terminal would obey or hide. */
const INVISIBLE = /[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]/gu;

/** The report, or a list of them, as JSON that parses to an equal value. It ends with a newline. */
export function formatJson(report: ConformanceReport | readonly ConformanceReport[]): string {
  return `${JSON.stringify(report, undefined, 2).replace(INVISIBLE, escapeUnits)}\n`;
}
