import type { PathRules, SymlinkChain } from "@execenv/core";
import { namesOf, split } from "../spelling.ts";
import type { RealPath } from "./resolver.ts";

/** One name of a path, and what the target has said of the spelling that ends in it. */
export interface Step {
  name: string;
  /** A write would create it if it were missing: it is of the path itself, or of a last link's target. */
  isMadeByWrite?: boolean;
  /** The last name of a call that acts on a link itself. */
  unfollowed?: boolean;
  /** The path can go on only if this is a folder: it is `..`, or where a link in a parent leads. */
  mustBeFolder?: boolean;
  chain?: (SymlinkChain & { start: string }) | "failed";
  real?: RealPath | undefined;
}

/** Whether a step could be a link to follow. */
export function mayBeLink({ name, unfollowed }: Step): boolean {
  return !unfollowed && name !== "" && name !== "." && name !== "..";
}

/** The index of the last name, trailing separators aside. */
export function leafOf(steps: readonly Step[]): number {
  return steps.findLastIndex(({ name }) => name !== "");
}

/** The steps that replace a link, and the root that they start at unless that is the link's folder. */
export function stepsOfLink(
  chain: SymlinkChain & { start: string },
  rules: PathRules,
): { root?: string; steps: Step[] } {
  const [hop = "", ...hops] = chain.hops;
  const folder = rules.anchor(rules.parent(chain.start), "");
  const { root, names } = hop.startsWith(folder)
    ? { root: undefined, names: namesOf(hop.slice(folder.length), rules) }
    : split(hop, rules);
  const steps: Step[] = (names.length > 0 ? names : [""]).map(toStep);
  const leaf = steps[leafOf(steps)];
  if (leaf && mayBeLink(leaf)) leaf.chain = { start: hop, hops, end: chain.end };
  return root === undefined ? { steps } : { root, steps };
}

export function toStep(name: string): Step {
  return { name, mustBeFolder: name === ".." };
}
