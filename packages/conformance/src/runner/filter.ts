import { ConfigError } from "@execenv/core";
import { expecting, type Rule, show } from "@execenv/core/adapter";
import type { CaseFilter, ConformanceCase } from "../types.ts";

export const filterRule: Rule<CaseFilter> = expecting(
  "a part of an id, a list of them, a RegExp or a function",
  (value) =>
    typeof value === "function" || value instanceof RegExp || [value].flat().every((part) => typeof part === "string"),
);

/** Throws if the filter, or any entry of a list, matches no case: a typo would otherwise make the run pass. */
export function selectCases(
  cases: readonly ConformanceCase[],
  filter: CaseFilter | undefined,
): readonly ConformanceCase[] {
  if (filter === undefined) return cases;
  const selected = cases.filter((each) => matches(each, filter));
  const unmatched = [filter].flat().find((part) => !cases.some((each) => matches(each, part)));
  if (selected.length > 0 && unmatched === undefined) return selected;
  const subject = typeof unmatched === "string" ? `The filter ${show(unmatched)}` : "The filter";
  const groups = [...new Set(cases.map(({ id }) => id.slice(0, id.indexOf(".") + 1)))];
  throw new ConfigError("config.invalid", `${subject} matches no case. Ids start with ${groups.join(" ")}`, {
    key: ["filter"],
  });
}

function matches(conformanceCase: ConformanceCase, filter: CaseFilter): boolean {
  if (typeof filter === "function") return filter(conformanceCase);
  // `search` is used because `test` keeps state between calls if the pattern has the `g` flag.
  if (filter instanceof RegExp) return conformanceCase.id.search(filter) >= 0;
  return [filter].flat().some((part) => conformanceCase.id.includes(part));
}
