import type { ConformanceCase } from "../types.ts";
import type { CaseContext } from "./context.ts";

export interface Case {
  id: string;
  title: string;
  clause: string;
  /** How much longer than others a slow case may take. */
  slowMs?: number;
  /** Such cases take turns, since they share something outside their own folders. */
  takesTurns?: true;
  run: (context: CaseContext) => Promise<void>;
}

/** The cases that check one clause. */
export function clause(text: string, ...cases: Omit<Case, "clause">[]): Case[] {
  return cases.map((each) => ({ ...each, clause: text }));
}

export function describeCase({ id, title, clause, slowMs }: Case): ConformanceCase {
  return { id, title, clause, slow: slowMs !== undefined };
}
