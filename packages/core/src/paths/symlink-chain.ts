import type { PathStyle } from "../contract/execution-env.ts";
import type { SymlinkChain } from "../contract/file-system.ts";
import { pathRules } from "./rules.ts";

/** The result of reading a path as a link: its raw target, `end` if it is no link or is missing, or `unreadable`. */
export type LinkProbe = { target: string } | "end" | "unreadable";

const MAX_HOPS = 64;

/**
 * Implements `canonicalChain` with any function that reads one link. `start` is absolute, and `probe` gets each path
 * without trailing separators. An error that `probe` throws, such as a lost connection, is passed on.
 */
export async function walkSymlinkChain(
  start: string,
  probe: (path: string) => LinkProbe | Promise<LinkProbe>,
  pathStyle: PathStyle = "posix",
): Promise<SymlinkChain> {
  const rules = pathRules(pathStyle);
  const hops: string[] = [];
  for (let current = start; ; ) {
    const found = await probe(rules.trim(current));
    if (found === "end") return { hops, end: "complete" };
    if (found === "unreadable") return { hops, end: "unreadable" };
    current = rules.anchor(rules.parent(current), found.target);
    if (current === start || hops.includes(current)) return { hops, end: "cycle" };
    if (hops.length === MAX_HOPS) return { hops, end: "limit" };
    hops.push(current);
    // Merely probing a share sends the user's credentials to whichever server the link names.
    if (rules.isUnc(current)) return { hops, end: "unc" };
  }
}
