import { isRecord, nearest, type Rule, show } from "@execenv/core/adapter";
import { cases } from "../cases/index.ts";
import type { CaseResult, ExpectedFailures } from "../types.ts";

export type Outcome = Pick<CaseResult, "status" | "message" | "expectedToFail">;

/** If no case has this id, returns a message with a suggestion. The caller adds the final full stop. */
export function unknownIdProblem(id: string): string | undefined {
  const ids = cases.map((each) => each.id);
  if (ids.includes(id)) return undefined;
  const meant = nearest(id, ids);
  const hint = meant === undefined ? "A report gives the id of each case" : `Did you mean ${show(meant)}?`;
  return `No case has the id ${show(id)}. ${hint}`;
}

export const expectedFailuresRule: Rule<ExpectedFailures> = (value) => {
  if (!isRecord(value) || Object.values(value).some((reason) => typeof reason !== "string")) {
    return "must be an object that gives a reason for each id";
  }
  const problem = Object.keys(value).map(unknownIdProblem).find(Boolean);
  return problem && `has an unknown id. ${problem}`;
};

/** Reports an expected failure as `skipped` and an unexpected pass as `failed`, so readers need no extra status. */
export function applyExpectation(outcome: Outcome, reason: string | undefined): Outcome {
  if (reason === undefined || outcome.status === "skipped") return outcome;
  const expected = reason === "" ? "Expected to fail." : `Expected to fail: ${reason}`;
  return outcome.status === "failed"
    ? { status: "skipped", expectedToFail: true, message: `${expected}\n${outcome.message}` }
    : { status: "failed", expectedToFail: true, message: `It passed. Take it off the expected failures.\n${expected}` };
}
