import type { CharacterSet } from "./character-set.ts";

export type Assertion = "start" | "end" | "boundary" | "no_boundary";

/** A parsed pattern. Only whether a line matches is asked of it, so it knows no captures and no greed. */
export type Expression =
  | { type: "set"; set: CharacterSet }
  | { type: "assertion"; assertion: Assertion }
  | { type: "sequence"; items: Expression[] }
  | { type: "choice"; branches: Expression[] }
  | { type: "repeat"; item: Expression; min: number; max: number };

/** What follows one another in an expression, with plain groups opened. */
export function itemsOf(expression: Expression): Expression[] {
  return expression.type === "sequence" ? expression.items.flatMap(itemsOf) : [expression];
}
