import { readFileSync, writeFileSync } from "node:fs";
import { drawChart } from "./lanes/chart.ts";
import type { LaneResult } from "./lanes/measure.ts";
import { formatHeadline, formatLanes } from "./lanes/tables.ts";

const inCheckout = (path: string): URL => new URL(`../../../${path}`, import.meta.url);

/** Replaces what stands between `<!-- bench: NAME -->` and the next `<!-- /bench -->`. */
export function withSection(page: string, name: string, content: string): string {
  const opening = `<!-- bench: ${name} -->`;
  const start = page.indexOf(opening);
  const end = page.indexOf("<!-- /bench -->", start);
  if (start < 0 || end < 0) throw new Error(`The page lacks ${opening}, or the <!-- /bench --> after it.`);
  return `${page.slice(0, start)}${opening}\n\n${content}\n\n${page.slice(end)}`;
}

export function writeSection(name: string, content: string, path = "docs/benchmarks.md"): void {
  writeFileSync(inCheckout(path), withSection(readFileSync(inCheckout(path), "utf8"), name, content));
}

export function writeLanes(results: LaneResult[], machine: string): void {
  writeSection("lanes", formatLanes(results, machine));
  writeSection("lanes", formatHeadline(results), "README.md");
  writeFileSync(inCheckout("docs/benchmarks.svg"), drawChart(results));
}
