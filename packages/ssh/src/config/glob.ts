import { readdir } from "node:fs/promises";
import { join, parse, sep } from "node:path";
import { matchesPattern } from "./patterns.ts";

/** The paths that an absolute pattern of `Include` may name, sorted. They need not exist. */
export async function glob(pattern: string): Promise<string[]> {
  const { root } = parse(pattern);
  let paths = [root];
  for (const part of pattern.slice(root.length).split(sep)) {
    const found = paths.map(async (folder) => (await namesFitting(folder, part)).map((name) => join(folder, name)));
    paths = (await Promise.all(found)).flat();
  }
  return paths.sort();
}

async function namesFitting(folder: string, part: string): Promise<string[]> {
  if (!/[*?[]/.test(part)) return [part];
  const names = await readdir(folder).catch(() => []);
  return names.filter((name) => (part.startsWith(".") || !name.startsWith(".")) && fits(name, part));
}

function fits(name: string, part: string): boolean {
  const [, before = "", negated, members, after = ""] = /^(.*?)\[(!?)(.[^\]]*)\](.*)$/s.exec(part) ?? [];
  if (members === undefined) return matchesPattern(name, part);
  const ranges = [...members.matchAll(/(.)(?:-(.))?/gs)];
  return name
    .split("")
    .some(
      (character, index) =>
        ranges.some(([, low = "", high = low]) => low <= character && character <= high) === !negated &&
        matchesPattern(name.slice(0, index), before) &&
        fits(name.slice(index + 1), after),
    );
}
