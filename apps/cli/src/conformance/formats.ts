import { extname } from "node:path";
import { type ConformanceReport, formatJson, formatJunit, formatMarkdown, formatTerminal } from "@execenv/conformance";
import type { ConformanceFlags, Format } from "./flags.ts";

const FORMAT_OF_EXTENSION: Readonly<Record<string, Format>> = { ".json": "json", ".xml": "junit" };

/** The report's format. With `--reporter github` or no reporter, the extension of `--output` decides. */
export function chooseFormat({ reporter, json, output = "" }: ConformanceFlags, hasSeveralLanes: boolean): Format {
  if (reporter !== undefined && reporter !== "github") return reporter;
  if (json) return "json";
  return FORMAT_OF_EXTENSION[extname(output)] ?? (hasSeveralLanes ? "markdown" : "terminal");
}

/** In JSON, one lane gives an object and several lanes give an array. */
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
