import { invalid } from "@execenv/core/internal";
import type { CharacterSet } from "./character-set.ts";
import type { Assertion, Expression } from "./expression.ts";

/** The size limit of the automaton, which bounds the CPU time spent on each input character. */
const MAX_SIZE = 10_000;

/** A state of the NFA. The matcher sets `visitedAtStep` so that it visits a node only once per input character. */
export type NfaNode = { id: number; visitedAtStep: number } & Edges;

type Edges =
  | { type: "set"; set: CharacterSet; next: NfaNode }
  | { type: "assertion"; assertion: Assertion; next: NfaNode }
  | { type: "fork"; branches: NfaNode[] }
  | { type: "match" };

/** Builds an NFA by Thompson's construction. Throws `invalid` if expanding the `{n,m}` repeats makes it too large. */
export function buildAutomaton(whole: Expression): NfaNode {
  let nodes = 0;
  let size = 0;
  const node = (edges: Edges): NfaNode => ({ id: nodes++, visitedAtStep: 0, ...edges });

  function build(expression: Expression, next: NfaNode): NfaNode {
    if (++size > MAX_SIZE) throw invalid("The pattern is too large with its repeats written out. Use smaller counts.");
    switch (expression.type) {
      case "sequence":
        return expression.items.reduceRight((rest, item) => build(item, rest), next);
      case "choice":
        return node({ type: "fork", branches: expression.branches.map((branch) => build(branch, next)) });
      case "repeat":
        return repeat(expression.item, expression.min, expression.max, next);
      default:
        return node({ ...expression, next });
    }
  }

  function repeat(item: Expression, min: number, max: number, next: NfaNode): NfaNode {
    let start = next;
    if (max === Infinity) {
      const branches = [next];
      start = node({ type: "fork", branches });
      branches.push(build(item, start));
    } else {
      for (let count = min; count < max; count++) start = node({ type: "fork", branches: [next, build(item, start)] });
    }
    for (let count = 0; count < min; count++) start = build(item, start);
    return start;
  }

  return build(whole, node({ type: "match" }));
}
