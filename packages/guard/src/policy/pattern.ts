import { matchesWithStars } from "@execenv/core/adapter";
import { canonicalEncoding, namesOf } from "../paths.ts";

const ANY_FOLDERS = "**";
const ANY_TEXT = Symbol("*");
const ANY_CHARACTER = Symbol("?");
const ESCAPE = /\\([*?[{!(\\])/g;

type Token = string | typeof ANY_TEXT | typeof ANY_CHARACTER;
/** A name, a name with wildcards, or any number of folders. */
type Segment = { name: string } | { tokens: Token[] } | typeof ANY_FOLDERS;

/** Validates a pattern. Other glob syntax is refused, since a rule that silently matches nothing protects nothing. */
export function patternProblem(pattern: string): string | undefined {
  const unescaped = pattern.replace(ESCAPE, "_");
  if (/[[{]|^!|[@+!*?]\(/.test(unescaped)) {
    return "may use only *, ? and **; write one rule for each choice, or a backslash before a literal [, {, ( or !";
  }
  return /[*?].*\/\.\.(\/|$)/s.test(unescaped) ? 'must not have ".." after a wildcard' : undefined;
}

/** Splits a rule into the path before its first wildcard, which can be resolved, and the names from that wildcard on. */
export function splitPattern(pattern: string): { base: string | undefined; tail: string[] } {
  const parts = pattern.split("/");
  const first = parts.findIndex((part) => /[*?]/.test(part.replace(ESCAPE, "_")));
  const literal = first < 0 ? parts.join("/") : [...parts.slice(0, first), ""].join("/");
  const tail = first < 0 ? [] : parts.slice(first).filter((part) => part !== "" && part !== ".");
  const base = parts[0] === ANY_FOLDERS ? undefined : literal.replace(ESCAPE, "$1") || ".";
  return { base, tail };
}

/**
 * Splits a normalised path into names, without differences of case or Unicode form. Any target may have a volume that
 * ignores those, and its `realpath` need not return a name as it is stored.
 */
export function caseFoldedNames(path: string): string[] {
  return namesOf(path).map(foldCase);
}

function foldCase(text: string): string {
  if (!/[^\0-\x7f]/.test(text)) return text.toLowerCase();
  const visible = canonicalEncoding(text)
    .normalize("NFD")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  // Going through upper case makes ẞ, ß and ss equal. Lower-case sigma has a second form at the end of a word.
  return visible.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize("NFC");
}

/** A compiled rule. If its base path has links, the rule has one for each alias. Methods take `caseFoldedNames`. */
export class Pattern {
  /** The rule as written in the policy. */
  readonly rule: string;
  readonly #segments: Segment[];

  constructor(rule: string, base: readonly string[], tail: readonly string[]) {
    this.rule = rule;
    this.#segments = [...base.map((name) => ({ name })), ...tail.map(toSegment)];
    while (this.#segments.at(-1) === ANY_FOLDERS) this.#segments.pop();
  }

  /** Whether it matches the path or a folder above it. */
  covers(names: readonly string[]): boolean {
    return this.#positionsAfter(names).has(this.#segments.length);
  }

  /** Whether it could match something below the path. */
  reachesBelow(names: readonly string[]): boolean {
    return this.#positionsAfter(names).size > 0;
  }

  /** Whether the path matches one of the pattern's own folders, as `.git` does in `.git/hooks`. */
  passesThrough(names: readonly string[]): boolean {
    const last = names.at(-1) ?? "";
    return [...this.#positionsAfter(names.slice(0, -1))].some((position) => {
      const segment = this.#segments[position];
      return segment !== undefined && segment !== ANY_FOLDERS && matches(segment, last);
    });
  }

  /** The indexes of the segments that could match next after these names. The last index + 1 means a full match. */
  #positionsAfter(names: readonly string[]): Set<number> {
    let positions = this.#addPosition(new Set(), 0);
    for (const name of names) {
      if (positions.size === 0 || positions.has(this.#segments.length)) break;
      const next = new Set<number>();
      for (const position of positions) {
        const segment = this.#segments[position];
        if (segment === ANY_FOLDERS) this.#addPosition(next, position);
        else if (segment && matches(segment, name)) this.#addPosition(next, position + 1);
      }
      positions = next;
    }
    return positions;
  }

  #addPosition(positions: Set<number>, position: number): Set<number> {
    positions.add(position);
    return this.#segments[position] === ANY_FOLDERS ? this.#addPosition(positions, position + 1) : positions;
  }
}

function toSegment(part: string): Segment {
  if (part === ANY_FOLDERS) return ANY_FOLDERS;
  const pieces = foldCase(part).match(/\\[*?[{!(\\]|./gsu) ?? [];
  return {
    tokens: pieces.map((piece) =>
      piece === "*" ? ANY_TEXT : piece === "?" ? ANY_CHARACTER : piece.replace(ESCAPE, "$1"),
    ),
  };
}

function matches(segment: Exclude<Segment, typeof ANY_FOLDERS>, name: string): boolean {
  if ("name" in segment) return segment.name === name;
  const accepts = (token: Token, character: string): boolean => token === ANY_CHARACTER || token === character;
  return matchesWithStars(segment.tokens, Array.from(name), ANY_TEXT, accepts);
}
