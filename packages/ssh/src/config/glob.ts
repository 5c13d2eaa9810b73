import { readdir } from "node:fs/promises";
import { join, parse, sep } from "node:path";
import { matchesPattern } from "./patterns.ts";

/** Expands an absolute `Include` pattern into sorted paths. The paths need not exist. */
export async function glob(pattern: string): Promise<string[]> {
  const { root } = parse(pattern);
  let paths = [root];
  for (const segment of pattern.slice(root.length).split(sep)) {
    const found = paths.map(async (folder) => (await matchingNames(folder, segment)).map((name) => join(folder, name)));
    paths = (await Promise.all(found)).flat();
  }
  return paths.sort();
}

async function matchingNames(folder: string, segment: string): Promise<string[]> {
  if (!/[*?[]/.test(segment)) return [segment];
  const names = await readdir(folder).catch(() => []);
  return names.filter((name) => (segment.startsWith(".") || !name.startsWith(".")) && matchesSegment(name, segment));
}

function matchesSegment(name: string, segment: string): boolean {
  const [, before = "", negated, members, after = ""] = /^(.*?)\[(!?)(.[^\]]*)\](.*)$/s.exec(segment) ?? [];
  if (members === undefined) return matchesPattern(name, segment);
  const ranges = [...members.matchAll(/(.)(?:-(.))?/gs)];
  return name
    .split("")
    .some(
      (character, index) =>
        ranges.some(([, low = "", high = low]) => low <= character && character <= high) === !negated &&
        matchesPattern(name.slice(0, index), before) &&
        matchesSegment(name.slice(index + 1), after),
    );
}
