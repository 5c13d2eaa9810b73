import { invalid } from "../job.ts";
import type { CharacterSet } from "./character-set.ts";
import type { Assertion, Expression } from "./expression.ts";

/** Bounds the work that one character of a line can cost. */
const MAX_SIZE = 10_000;

/** A place in a pattern. `seen` is the matcher's, to visit a node once a step. */
export type Node = { id: number; seen: number } & Edges;

type Edges =
  | { type: "set"; set: CharacterSet; next: Node }
  | { type: "assertion"; assertion: Assertion; next: Node }
  | { type: "fork"; ways: Node[] }
  | { type: "match" };

/** Thompson's construction. Throws `invalid` for a pattern that is too large with its counts written out. */
export function buildAutomaton(whole: Expression): Node {
  let nodes = 0;
  let size = 0;
  const node = (edges: Edges): Node => ({ id: nodes++, seen: 0, ...edges });

  function build(expression: Expression, next: Node): Node {
    if (++size > MAX_SIZE) throw invalid("The pattern is too large with its repeats written out. Use smaller counts.");
    switch (expression.type) {
      case "sequence":
        return expression.items.reduceRight((rest, item) => build(item, rest), next);
      case "choice":
        return node({ type: "fork", ways: expression.branches.map((branch) => build(branch, next)) });
      case "repeat":
        return repeat(expression.item, expression.min, expression.max, next);
      default:
        return node({ ...expression, next });
    }
  }

  function repeat(item: Expression, min: number, max: number, next: Node): Node {
    let start = next;
    if (max === Infinity) {
      const ways = [next];
      start = node({ type: "fork", ways });
      ways.push(build(item, start));
    } else {
      for (let count = min; count < max; count++) start = node({ type: "fork", ways: [next, build(item, start)] });
    }
    for (let count = 0; count < min; count++) start = build(item, start);
    return start;
  }

  return build(whole, node({ type: "match" }));
}
