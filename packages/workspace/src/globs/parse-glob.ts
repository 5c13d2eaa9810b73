import { show } from "@execenv/core/adapter";
import { invalid } from "@execenv/core/internal";
import { PathPattern } from "./path-pattern.ts";

const MAX_LENGTH = 4096;
const MAX_ALTERNATIVES = 256;

/** Parses a caller's glob into one pattern for each alternative of its braces. Throws `invalid` for a bad glob. */
export function parseGlob(glob: string, { matchBase }: { matchBase: boolean }): PathPattern[] {
  const parsed = patternsOrProblem(glob, matchBase);
  if (typeof parsed === "string") throw invalid(`The glob ${show(glob)} ${parsed}.`);
  return parsed;
}

/** Validates a glob of `exclude` ahead of its use. The result completes a sentence that starts with the option's name. */
export function globProblem(glob: string): string | undefined {
  const parsed = patternsOrProblem(glob, true);
  return typeof parsed === "string" ? `is not valid. The glob ${show(glob)} ${parsed}` : undefined;
}

function patternsOrProblem(glob: string, matchBase: boolean): PathPattern[] | string {
  if (glob.length > MAX_LENGTH) return `is longer than ${MAX_LENGTH} characters`;
  if (glob.startsWith("!")) return "starts with !, which negates nothing here. Use exclude, or write \\!";
  if (!matchBase && /^~?\//.test(glob)) return "must be relative. Give the folder as the option root";

  const patterns: PathPattern[] = [];
  const pending = [glob];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const choices = expandOneGroup(next);
    if (choices) pending.push(...choices);
    if (patterns.length + pending.length > MAX_ALTERNATIVES) return `has more than ${MAX_ALTERNATIVES} alternatives`;
    if (choices) continue;
    const path = next.replace(/^(\.\/+)+/, "/").replace(/\/+/g, "/");
    if (/(^|\/)\.\.?(\/|$)/.test(path)) return "has . or .. as a name. It is matched below the root only";
    const pattern = PathPattern.parse(path, matchBase);
    if (!pattern) return "has a malformed [class] or ends in \\. Write \\[ or \\\\ for the character itself";
    patterns.push(pattern);
  }
  return patterns;
}

/** Expands the first complete `{a,b}` group into one glob per alternative. Braces without a comma are literal. */
function expandOneGroup(glob: string): string[] | undefined {
  const open: number[][] = [];
  for (const { 0: token, index } of glob.matchAll(/\\.|\[[!^]?\]?(?:\\.|[^\]\\])*\]|[{,}]/gs)) {
    if (token === "{") open.push([index]);
    else if (token === ",") open.at(-1)?.push(index);
    else if (token === "}") {
      const separators = open.pop() ?? [];
      if (separators.length < 2) continue;
      const [before, after] = [glob.slice(0, separators[0]), glob.slice(index + 1)];
      return separators.map(
        (separator, nth) => before + glob.slice(separator + 1, separators[nth + 1] ?? index) + after,
      );
    }
  }
  return undefined;
}
