import { matchesWithStars } from "@execenv/core/adapter";

/** A `*`, a literal character, or a predicate for one character (from `?` or a class). */
type Token = typeof STAR | string | ((character: string) => boolean);

/** One path segment of a glob, compiled. */
export interface NamePattern {
  /** The exact name to match, if the segment has no wildcard. */
  literal?: string;
  matches(name: string): boolean;
}

const STAR = Symbol("*");
export const NAMED_CLASSES: ReadonlyMap<string, RegExp> = new Map(
  Object.entries({
    alnum: /[0-9A-Za-z]/,
    alpha: /[A-Za-z]/,
    blank: /[ \t]/,
    cntrl: /[^ -~\x80-\uffff]/,
    digit: /[0-9]/,
    graph: /[!-~]/,
    lower: /[a-z]/,
    print: /[ -~]/,
    punct: /[!-/:-@[-`{-~]/,
    space: /[ \t\n\r]/,
    upper: /[A-Z]/,
    xdigit: /[0-9A-Fa-f]/,
  }),
);

/** Splits a glob at its slashes and compiles each segment except `"**"`. Returns `undefined` for a malformed glob. */
export function parseComponents(glob: string): (NamePattern | "**")[] | undefined {
  const characters = Array.from(glob);
  const components: Token[][] = [];
  let tokens: Token[] = [];
  for (let at = 0; at < characters.length; at++) {
    let token: Token | undefined = characters[at];
    if (token === "*") token = STAR;
    else if (token === "?") token = () => true;
    else if (token === "\\") token = characters[++at];
    else if (token === "[") [token, at] = parseClass(characters, at + 1) ?? [undefined, at];
    if (token === undefined) return undefined;
    if (token === "/") {
      components.push(tokens);
      tokens = [];
    } else tokens.push(token);
  }
  return [...components, tokens].map(compile);
}

/** Parses a `[…]` class whose content begins at `start`. Returns its predicate and the index of its `]`. */
function parseClass(characters: string[], start: number): [Token, number] | undefined {
  const negated = characters[start] === "!" || characters[start] === "^";
  const first = negated ? start + 1 : start;
  const tests: ((character: string) => boolean)[] = [];
  let at = first;
  const take = (): number => (characters[at] === "\\" ? characters[++at] : characters[at])?.codePointAt(0) ?? -1;
  for (; characters[at] !== "]" || at === first; at++) {
    if (at >= characters.length) return undefined;
    const named = characters[at] === "[" ? /^\[:([^\]]*):\]/.exec(characters.slice(at, at + 16).join("")) : null;
    if (named) {
      const members = NAMED_CLASSES.get(named[1] ?? "");
      if (!members) return undefined;
      tests.push((character) => members.test(character));
      at += named[0].length - 1;
      continue;
    }
    const low = take();
    let high = low;
    if (characters[at + 1] === "-" && characters[at + 2] !== "]") {
      at += 2;
      high = Math.max(low, take());
    }
    tests.push((character) => (character.codePointAt(0) ?? 0) >= low && (character.codePointAt(0) ?? 0) <= high);
  }
  return [(character) => tests.some((test) => test(character)) !== negated, at];
}

function compile(tokens: Token[]): NamePattern | "**" {
  if (tokens.length > 1 && tokens.every((token) => token === STAR)) return "**";
  const tail = tokens.slice(tokens.findLastIndex((token) => typeof token !== "string") + 1);
  const ending = tail.filter((token) => typeof token === "string").join("");
  if (tail.length === tokens.length) return { literal: ending, matches: (name) => name === ending };
  return {
    matches: (name) =>
      name.endsWith(ending) &&
      matchesWithStars(tokens, /[\ud800-\udbff]/.test(name) ? Array.from(name) : name, STAR, (token, character) =>
        typeof token === "function" ? token(character) : token === character,
      ),
  };
}
