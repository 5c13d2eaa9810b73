import type { Target } from "@execenv/core";

/** One check of the contract. */
export interface ConformanceCase {
  /** `group.name`. It is stable: an id is never reused for another check. */
  readonly id: string;
  /** What must be true, as a sentence. */
  readonly title: string;
  /** The clause of the contract that the case checks. */
  readonly clause: string;
  /** Whether it may take over a minute, and so runs only when asked for. */
  readonly slow: boolean;
}

/** How a case ended. */
export interface CaseResult extends ConformanceCase {
  readonly status: "passed" | "failed" | "skipped";
  /** Why it failed or was skipped. It may hold any text from the target, which the reporters escape. */
  readonly message?: string;
  /** Set if the case ran and is an expected failure. `status` is then `skipped` if it failed, else `failed`. */
  readonly expectedToFail?: true;
  readonly durationMs: number;
}

/** The outcome of a run, as plain JSON. */
export interface ConformanceReport {
  /** The version of this format. */
  readonly version: 1;
  readonly name: string;
  /** Absent if no env could connect. */
  readonly target?: Target;
  /** Whether the run reached its end with no failure. */
  readonly ok: boolean;
  /** Whether the run was aborted. Unfinished cases are then reported as skipped. */
  readonly aborted: boolean;
  /** In ISO 8601. */
  readonly startedAt: string;
  readonly durationMs: number;
  readonly counts: { readonly passed: number; readonly failed: number; readonly skipped: number };
  /** In the order of {@link ConformanceSuite.cases}. */
  readonly results: readonly CaseResult[];
}

/** Selects cases by a substring of the id, a pattern for the id, any of several substrings, or a predicate. */
export type CaseFilter = string | RegExp | readonly string[] | ((conformanceCase: ConformanceCase) => boolean);

/** The ids of cases that are known to fail, each with the reason, which may be empty. */
export type ExpectedFailures = Readonly<Record<string, string>>;
