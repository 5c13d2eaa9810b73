import { decodeName } from "@execenv/core/adapter";
import { foldCase } from "../git/tracked-paths.ts";
import { PathPattern } from "../globs/path-pattern.ts";
import { toByteString } from "./byte-order.ts";

interface IgnoreRule {
  pattern: PathPattern;
  negated: boolean;
}

/** The rules of one ignore file, and behind them those that it overrides. Like git, they match bytes. */
export class IgnoreRules {
  readonly #lastFirst: IgnoreRule[];
  readonly #outer: IgnoreRules | undefined;
  readonly #ignoreCase: boolean;
  readonly #depth: number;
  readonly #wayToRoot: string[];

  /** `place` is the depth of the file's folder below the listing's root, or the names from it down to that root. */
  constructor(
    content: Uint8Array,
    place: number | readonly string[],
    outer: IgnoreRules | undefined,
    ignoreCase: boolean = false,
  ) {
    const written = Buffer.from(content).toString("latin1");
    const text = ignoreCase ? foldCase(written) : written;
    this.#ignoreCase = ignoreCase;
    this.#lastFirst = text
      .replace(/^\xef\xbb\xbf/, "")
      .split(/\r?\n|\r$/)
      .flatMap(parseLine)
      .reverse();
    this.#outer = outer;
    this.#depth = typeof place === "number" ? place : 0;
    this.#wayToRoot = typeof place === "number" ? [] : this.#asMatched(place);
  }

  /** The names that this file's rules spell out. A folder of such a name is likely to be ignored. */
  get likelyNames(): string[] {
    return this.#lastFirst.flatMap(({ pattern: { finalName }, negated }) =>
      finalName && !negated ? [decodeName(Buffer.from(finalName, "latin1"))] : [],
    );
  }

  /** Judges the entry itself. That its folders are not ignored is for the caller to know. */
  ignores(names: readonly string[], isFolder: boolean): boolean {
    const bytes = this.#asMatched(names);
    let rule = this.#lastMatch(bytes, isFolder);
    for (let file = this.#outer; file && !rule; file = file.#outer) rule = file.#lastMatch(bytes, isFolder);
    return rule !== undefined && !rule.negated;
  }

  #asMatched(names: readonly string[]): string[] {
    const bytes = names.map(toByteString);
    return this.#ignoreCase ? bytes.map(foldCase) : bytes;
  }

  #lastMatch(names: readonly string[], isFolder: boolean): IgnoreRule | undefined {
    const below = this.#wayToRoot.concat(names.slice(this.#depth));
    return this.#lastFirst.find(({ pattern }) => pattern.matches(below, isFolder));
  }
}

function parseLine(line: string): IgnoreRule[] {
  if (line.startsWith("#")) return [];
  const negated = line.startsWith("!");
  const glob = withoutTrailingSpaces(negated ? line.slice(1) : line);
  const pattern = glob === "" ? undefined : PathPattern.parse(glob, true);
  return pattern ? [{ pattern, negated }] : [];
}

function withoutTrailingSpaces(line: string): string {
  let end = 0;
  for (let at = 0; at < line.length; at++) {
    if (line[at] === "\\") end = ++at + 1;
    else if (line[at] !== " ") end = at + 1;
  }
  return line.slice(0, end);
}
