import type { CharacterSet } from "./character-set.ts";

export type Assertion = "start" | "end" | "boundary" | "no_boundary";

/** The syntax tree of a pattern. We only test whether a line matches, so it has no captures and no lazy repeats. */
export type Expression =
  | { type: "set"; set: CharacterSet }
  | { type: "assertion"; assertion: Assertion }
  | { type: "sequence"; items: Expression[] }
  | { type: "choice"; branches: Expression[] }
  | { type: "repeat"; item: Expression; min: number; max: number };

/** Flattens nested sequences into one list. */
export function itemsOf(expression: Expression): Expression[] {
  return expression.type === "sequence" ? expression.items.flatMap(itemsOf) : [expression];
}
