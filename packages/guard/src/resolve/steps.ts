import type { SymlinkChain } from "@execenv/core";
import { namesOf, paths } from "../paths.ts";
import type { RealPath } from "./real-path.ts";

/** One name of a path, with the target's responses about the path up to and including this name. */
export interface Step {
  name: string;
  /** A write would create it if it were missing: it comes from the given path, or from the target of a final link. */
  isCreatedByWrite?: boolean;
  /** True for the last name, in a call that acts on a link itself. */
  unfollowed?: boolean;
  /** Resolution can continue only if this is a folder: it is `..`, or the target of a link in the middle of the path. */
  mustBeFolder?: boolean;
  /** The result of `canonicalChain`, for the path `start`. */
  chain?: (SymlinkChain & { start: string }) | "failed";
  real?: RealPath | undefined;
}

/** Whether a step could be a link to follow. */
export function mayBeLink({ name, unfollowed }: Step): boolean {
  return !unfollowed && name !== "" && name !== "." && name !== "..";
}

/** The index of the last name, ignoring a trailing slash. */
export function lastNameIndex(steps: readonly Step[]): number {
  return steps.findLastIndex(({ name }) => name !== "");
}

/** The steps of a link's target. They start at the link's folder, or at `/` if `fromRoot` is true. */
export function stepsOfLink(chain: SymlinkChain & { start: string }): { fromRoot: boolean; steps: Step[] } {
  const [hop = "", ...hops] = chain.hops;
  const folder = paths.anchor(paths.parent(chain.start), "");
  const fromRoot = !hop.startsWith(folder);
  const names = namesOf(fromRoot ? hop : `/${hop.slice(folder.length)}`);
  const steps: Step[] = (names.length > 0 ? names : [""]).map(toStep);
  const leaf = steps[lastNameIndex(steps)];
  if (leaf && mayBeLink(leaf)) leaf.chain = { start: hop, hops, end: chain.end };
  return { fromRoot, steps };
}

export function toStep(name: string): Step {
  return { name, mustBeFolder: name === ".." };
}
