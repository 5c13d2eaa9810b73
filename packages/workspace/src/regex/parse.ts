import { show } from "@execenv/core/adapter";
import { invalid } from "@execenv/core/internal";
import { NAMED_CLASSES } from "../globs/name-pattern.ts";
import {
  asciiSet,
  type CharacterSet,
  complement,
  LAST_CODE_POINT,
  type Range,
  union,
  withAllCases,
} from "./character-set.ts";
import type { Assertion, Expression } from "./expression.ts";

const MAX_LENGTH = 4096;
const MAX_NESTING = 50;
const MAX_COUNT = 1000;
const REPEAT = /[*+?]|\{(\d+)(,(\d*))?\}/y;
const NO_NEWLINE_ADVICE = "A match lies within one line. Search for one of the lines, and ask for context";
const ASSERTIONS: Readonly<Record<string, Assertion>> = {
  "^": "start",
  $: "end",
  "\\b": "boundary",
  "\\B": "no_boundary",
};
const CONTROL_ESCAPES: Readonly<Record<string, number>> = { t: 9, v: 11, f: 12, r: 13 };
const SHORTHANDS: Readonly<Record<string, CharacterSet>> = { d: asciiSet(/\d/), s: asciiSet(/\s/), w: asciiSet(/\w/) };

/** Syntax that we reject because regex dialects disagree on it or we lack it, with the advice to give. */
const UNSUPPORTED_SYNTAX: readonly (readonly [RegExp, string])[] = [
  [/\(\?<?[=!]/y, "Look-ahead and look-behind are not supported. Match the text around it too"],
  [/\(\?P?</y, "Named groups are not supported. Use (…)"],
  [/\(\?(?!:)/y, "Inline flags and special groups are not supported. For (?i), pass ignoreCase"],
  [/\[:\w+:\]/y, "A named class goes inside a class, as in [[:digit:]]"],
  [/\[\^?\]/y, "A class must not start with ]. Write \\] for the character"],
  [/\{,\d+\}/y, "A count needs its lower bound, as in {0,3}"],
  [REPEAT, "There is nothing to repeat. Put \\ before the character, or group what is repeated"],
];

interface PatternOptions {
  ignoreCase?: boolean | undefined;
  literal?: boolean | undefined;
}

/** Parses a grep pattern. Throws `invalid`, with the index and advice, for bad or unsupported syntax. */
export function parsePattern(pattern: string, { ignoreCase = false, literal = false }: PatternOptions): Expression {
  if (pattern.length > MAX_LENGTH) throw invalid(`The pattern must not be longer than ${MAX_LENGTH} characters.`);
  const parser = new Parser(pattern, ignoreCase);
  return literal ? parser.parseLiteral() : parser.parse();
}

class Parser {
  readonly #pattern: string;
  readonly #ignoreCase: boolean;
  #at = 0;
  /** The start of the token being parsed, which a syntax error reports. */
  #errorIndex = 0;

  constructor(pattern: string, ignoreCase: boolean) {
    this.#pattern = pattern;
    this.#ignoreCase = ignoreCase;
  }

  parse(): Expression {
    const expression = this.#choice(0);
    if (this.#peek(/\)/y)) throw this.#syntaxError("This ) closes nothing. Write \\) for the character", this.#at);
    return expression;
  }

  parseLiteral(): Expression {
    const items: Expression[] = [];
    for (; this.#at < this.#pattern.length; this.#errorIndex = this.#at)
      items.push({ type: "set", set: this.#setOf(this.#character()) });
    return { type: "sequence", items };
  }

  #choice(nesting: number): Expression {
    const first = this.#sequence(nesting);
    const branches = [first];
    while (this.#take(/\|/y)) branches.push(this.#sequence(nesting));
    return branches.length === 1 ? first : { type: "choice", branches };
  }

  #sequence(nesting: number): Expression {
    const items: Expression[] = [];
    while (!this.#peek(/[|)]|$/y)) {
      this.#errorIndex = this.#at;
      const assertion = ASSERTIONS[this.#take(/[$^]|\\[bB]/y)?.[0] ?? ""];
      items.push(assertion ? { type: "assertion", assertion } : this.#repeated(this.#item(nesting)));
    }
    return { type: "sequence", items };
  }

  #repeated(item: Expression): Expression {
    this.#errorIndex = this.#at;
    const [sign, least, comma, most] = this.#take(REPEAT) ?? [];
    if (sign === undefined) return item;
    // Ignore the ? of a lazy repeat: it does not change which lines match.
    this.#take(/\?/y);
    if (least === undefined)
      return { type: "repeat", item, min: sign === "+" ? 1 : 0, max: sign === "?" ? 1 : Infinity };
    const min = Number(least);
    const max = comma === undefined ? min : most ? Number(most) : Infinity;
    if (min > max || Number(most || least) > MAX_COUNT)
      throw this.#syntaxError(`Counts must be in order, and ${MAX_COUNT} at most`);
    return { type: "repeat", item, min, max };
  }

  #item(nesting: number): Expression {
    const start = this.#at;
    const unsupported = UNSUPPORTED_SYNTAX.find(([syntax]) => this.#peek(syntax));
    if (unsupported) throw this.#syntaxError(unsupported[1]);
    if (this.#take(/\./y)) return { type: "set", set: complement([]) };
    if (this.#take(/\[/y)) return { type: "set", set: this.#class(start) };
    if (!this.#take(/\((\?:)?/y)) return { type: "set", set: this.#setOf(this.#member()) };
    if (nesting === MAX_NESTING) throw this.#syntaxError(`Groups may nest ${MAX_NESTING} deep at most`);
    const group = this.#choice(nesting + 1);
    if (!this.#take(/\)/y)) throw this.#syntaxError("This ( is not closed. Write \\( for the character", start);
    return group;
  }

  #class(start: number): CharacterSet {
    const negated = this.#take(/\^/y);
    const ranges: Range[] = [];
    while (!this.#take(/\]/y)) {
      if (this.#peek(/$/y)) throw this.#syntaxError("This [ is not closed. Write \\[ for the character", start);
      this.#errorIndex = this.#at;
      // Allow and ignore \n in a class, because [^\n] is a common way to say "the rest of the line".
      if (this.#take(/\\n(?!-[^\]])/y)) continue;
      const low = this.#namedClass() ?? this.#member();
      if (this.#take(/-(?=[^\]])/y)) {
        const high = this.#member();
        if (typeof low !== "number" || typeof high !== "number" || low > high)
          throw this.#syntaxError("A range goes from one character up to another. Write \\- for the character");
        ranges.push([low, high]);
      } else ranges.push(...(typeof low === "number" ? [[low, low] as const] : low));
    }
    const set = this.#applyIgnoreCase(union(ranges));
    return negated ? complement(set) : set;
  }

  #namedClass(): CharacterSet | undefined {
    const name = this.#take(/\[:(\w+):\]/y)?.[1];
    if (name === undefined) return undefined;
    const members = NAMED_CLASSES.get(name);
    if (!members) throw this.#syntaxError(`The named classes are ${[...NAMED_CLASSES.keys()].join(", ")}`);
    return asciiSet(members);
  }

  #member(): number | CharacterSet {
    if (!this.#take(/\\/y)) return this.#character();
    const hex = this.#take(/x[\da-fA-F]{2}|u[\da-fA-F]{4}|[ux]\{[\da-fA-F]{1,6}\}/y)?.[0];
    if (hex) return this.#validCodePoint(Number.parseInt(hex.replace(/[ux{}]/g, ""), 16));
    const letter = this.#take(/[\dA-Za-z<>]|$/y)?.[0];
    if (letter === undefined) return this.#character();
    const shorthand = SHORTHANDS[letter.toLowerCase()];
    if (shorthand) return letter === letter.toLowerCase() ? shorthand : complement(shorthand);
    const control = CONTROL_ESCAPES[letter];
    if (control === undefined) throw this.#syntaxError(adviceOnEscape(letter));
    return control;
  }

  #character(): number {
    const code = this.#pattern.codePointAt(this.#at) ?? 0;
    this.#at += code > 0xffff ? 2 : 1;
    return this.#validCodePoint(code);
  }

  #validCodePoint(code: number): number {
    if (code === 10) throw this.#syntaxError(NO_NEWLINE_ADVICE);
    if (code > LAST_CODE_POINT || (code >= 0xd800 && code <= 0xdfff))
      throw this.#syntaxError("This is not a Unicode character. Bytes that are not UTF-8 are matched by \\uFFFD");
    return code;
  }

  #setOf(member: number | CharacterSet): CharacterSet {
    return typeof member === "number" ? this.#applyIgnoreCase([[member, member]]) : member;
  }

  #applyIgnoreCase(set: CharacterSet): CharacterSet {
    return this.#ignoreCase ? withAllCases(set) : set;
  }

  #peek(syntax: RegExp): RegExpExecArray | null {
    syntax.lastIndex = this.#at;
    return syntax.exec(this.#pattern);
  }

  #take(syntax: RegExp): RegExpExecArray | null {
    const found = this.#peek(syntax);
    this.#at += found?.[0].length ?? 0;
    return found;
  }

  #syntaxError(advice: string, index: number = this.#errorIndex): Error {
    return invalid(`The pattern ${show(this.#pattern)} cannot be used at index ${index}. ${advice}.`);
  }
}

function adviceOnEscape(letter: string): string {
  if (letter === "") return "It ends in \\. Write \\\\ for the character";
  if (letter === "n") return NO_NEWLINE_ADVICE;
  if (/[1-9k]/.test(letter)) return "Back-references are not supported. Repeat the group's pattern";
  if (/[<>]/.test(letter)) return `Write \\b for the edge of a word, or ${letter} alone for the character`;
  if (/[pP]/.test(letter)) return "Unicode properties are not supported. Use a range, as in [\\u0400-\\u04FF]";
  if (/[AZz]/.test(letter)) return "Use ^ and $ for the ends of a line";
  return `\\${letter} has no meaning here. The escapes are \\d \\s \\w \\b, their capitals, \\t \\r \\f \\v, \\xHH and \\u{H…}`;
}
