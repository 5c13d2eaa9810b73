import { show } from "@execenv/core/adapter";
import { invalid } from "../job.ts";
import { PathPattern } from "./path-pattern.ts";

const MAX_LENGTH = 4096;
const MAX_ALTERNATIVES = 256;

/** A caller's glob, as one pattern for each choice of its braces. Throws `invalid` for one that cannot be meant. */
export function parseGlob(glob: string, { floating }: { floating: boolean }): PathPattern[] {
  const refusal = (problem: string): Error => invalid(`The glob ${show(glob)} ${problem}.`);
  if (glob.length > MAX_LENGTH) throw refusal(`is longer than ${MAX_LENGTH} characters`);
  if (glob.startsWith("!")) throw refusal("starts with !, which negates nothing here. Use exclude, or write \\!");
  if (!floating && /^~?\//.test(glob)) throw refusal("must be relative. Give the folder as the option root");

  const patterns: PathPattern[] = [];
  const waiting = [glob];
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    const choices = expandOneGroup(next);
    if (choices) waiting.push(...choices);
    if (patterns.length + waiting.length > MAX_ALTERNATIVES)
      throw refusal(`has more than ${MAX_ALTERNATIVES} alternatives`);
    if (choices) continue;
    const path = next.replace(/^(\.\/+)+/, "/").replace(/\/+/g, "/");
    if (/(^|\/)\.\.?(\/|$)/.test(path)) throw refusal("has . or .. as a name. It is matched below the root only");
    const pattern = PathPattern.parse(path, floating);
    if (!pattern) throw refusal("has a malformed [class] or ends in \\. Write \\[ or \\\\ for the character itself");
    patterns.push(pattern);
  }
  return patterns;
}

/** The globs that the first closed `{a,b}` stands for. Braces without a comma are plain characters. */
function expandOneGroup(glob: string): string[] | undefined {
  const open: number[][] = [];
  for (const { 0: token, index } of glob.matchAll(/\\.|\[[!^]?\]?(?:\\.|[^\]\\])*\]|[{,}]/gs)) {
    if (token === "{") open.push([index]);
    else if (token === ",") open.at(-1)?.push(index);
    else if (token === "}") {
      const marks = open.pop() ?? [];
      if (marks.length < 2) continue;
      const [before, after] = [glob.slice(0, marks[0]), glob.slice(index + 1)];
      return marks.map((mark, nth) => before + glob.slice(mark + 1, marks[nth + 1] ?? index) + after);
    }
  }
  return undefined;
}
