/** A set of code points, as sorted inclusive ranges that neither overlap nor touch. */
export type CharacterSet = readonly Range[];
export type Range = readonly [low: number, high: number];

export const LAST_CODE_POINT = 0x10ffff;
const LAST_CASED_CODE_POINT = 0x1e943;

export function union(ranges: readonly Range[]): CharacterSet {
  const merged: [number, number][] = [];
  for (const [low, high] of ranges.toSorted(([left], [right]) => left - right)) {
    const last = merged.at(-1);
    if (last && low <= last[1] + 1) last[1] = Math.max(last[1], high);
    else merged.push([low, high]);
  }
  return merged;
}

export function complement(set: CharacterSet): CharacterSet {
  const starts = [0, ...set.map(([, high]) => high + 1)];
  return starts
    .map((low, index): Range => [low, (set[index]?.[0] ?? LAST_CODE_POINT + 1) - 1])
    .filter(([low, high]) => low <= high);
}

export function contains(set: CharacterSet, code: number): boolean {
  let [from, to] = [0, set.length];
  while (from < to) {
    const middle = (from + to) >> 1;
    const range = set[middle] as Range;
    if (code < range[0]) to = middle;
    else if (code > range[1]) from = middle + 1;
    else return true;
  }
  return false;
}

/** The set's code points between `low` and `high`, or `undefined` if there are more than `limit`. */
export function membersOf(set: CharacterSet, [low, high]: Range, limit: number): number[] | undefined {
  const members: number[] = [];
  for (const [from, to] of set) {
    for (let code = Math.max(from, low); code <= Math.min(to, high); code++) {
      if (members.push(code) > limit) return undefined;
    }
  }
  return members;
}

/** The ASCII characters that a RegExp accepts. */
export function asciiSet(members: RegExp): CharacterSet {
  const codes = Array.from({ length: 128 }, (_, code) => code);
  return union(codes.filter((code) => members.test(String.fromCharCode(code))).map((code) => [code, code]));
}

/** Adds the upper-case and lower-case variants of each letter in the set. */
export function withAllCases(set: CharacterSet): CharacterSet {
  const groups = caseGroups((set.at(-1)?.[1] ?? 0) < 128 ? 127 : LAST_CASED_CODE_POINT);
  const touched = groups.filter((group) => group.some((code) => contains(set, code)));
  return union([...set, ...touched.flat().map((code): Range => [code, code])]);
}

const caseGroupsUpTo = new Map<number, number[][]>();

/** Groups of letters that differ only in case. ASCII letters are never grouped with others, such as the Kelvin sign. */
function caseGroups(last: number): number[][] {
  const cached = caseGroupsUpTo.get(last);
  if (cached) return cached;
  const byLowerCase = new Map<string, number[]>();
  for (let code = 0; code <= last; code++) {
    const letter = String.fromCodePoint(code);
    if (!/\p{Changes_When_Casemapped}/u.test(letter)) continue;
    const upper = letter.toUpperCase();
    const lower = (upper.length === letter.length ? upper : letter).toLowerCase();
    if (code < 128 === lower < "\x80") byLowerCase.set(lower, [...(byLowerCase.get(lower) ?? []), code]);
  }
  const groups = [...byLowerCase.values()];
  caseGroupsUpTo.set(last, groups);
  return groups;
}
