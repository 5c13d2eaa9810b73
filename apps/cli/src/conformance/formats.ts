import { extname } from "node:path";
import { type ConformanceReport, formatJson, formatJunit, formatMarkdown, formatTerminal } from "@execenv/conformance";
import type { ConformanceFlags, Format } from "./flags.ts";

const FORMAT_OF_EXTENSION: Readonly<Record<string, Format>> = { ".json": "json", ".xml": "junit" };

/** The format of `--output`, or of stdout without it. The GitHub reporter is none, and leaves it to the extension. */
export function chooseFormat({ reporter, json, output = "" }: ConformanceFlags, hasSeveralLanes: boolean): Format {
  if (reporter !== undefined && reporter !== "github") return reporter;
  if (json) return "json";
  return FORMAT_OF_EXTENSION[extname(output)] ?? (hasSeveralLanes ? "markdown" : "terminal");
}

/** One lane's JSON is its report, and that of several is a list. */
export function render(format: Format, reports: readonly ConformanceReport[]): string {
  switch (format) {
    case "terminal":
      return reports.map((report) => formatTerminal(report)).join("\n");
    case "json":
      return reports.length > 1 ? formatJson(reports) : reports.map(formatJson).join("");
    case "junit":
      return formatJunit(reports);
    case "markdown":
      return formatMarkdown(reports);
  }
}
