import type { ConformanceCase } from "../types.ts";
import type { CaseContext } from "./context.ts";

export interface Case {
  id: string;
  title: string;
  clause: string;
  /** Marks the case as slow, and adds this much time to its deadline. */
  slowMs?: number;
  /** Cases with this flag run one at a time, because they share a resource such as the small disk. */
  exclusive?: true;
  run: (context: CaseContext) => Promise<void>;
}

/** Groups the cases that check one clause of the contract. */
export function clause(text: string, ...cases: Omit<Case, "clause">[]): Case[] {
  return cases.map((each) => ({ ...each, clause: text }));
}

export function describeCase({ id, title, clause, slowMs }: Case): ConformanceCase {
  return { id, title, clause, slow: slowMs !== undefined };
}
