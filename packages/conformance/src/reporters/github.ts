import type { ConformanceReport } from "../types.ts";
import { safeLine, safeLines } from "./escape.ts";
import { explain } from "./verdict.ts";

/** Formats GitHub Actions workflow commands that annotate each failure and an aborted run. Print them to stdout. */
export function formatGithub(report: ConformanceReport | readonly ConformanceReport[]): string {
  return [report].flat().flatMap(annotationsOf).join("");
}

function annotationsOf({ name, results, aborted }: ConformanceReport): string[] {
  const failures = results
    .filter(({ status }) => status === "failed")
    .map((result) => annotation(`${result.id} on ${name}`, explain(result)));
  return aborted ? [...failures, annotation(name, "The run was aborted.")] : failures;
}

/** Percent-encodes only the characters that GitHub's runner decodes. In a property, `:` and `,` would end the value. */
function annotation(title: string, message: string): string {
  const property = safeLine(title).replace(/[%:,]/g, encodeURIComponent);
  const data = safeLines(message).join("\n").replace(/[%\n]/g, encodeURIComponent);
  return `::error title=${property}::${data}\n`;
}
