import { decodeName } from "@execenv/core/adapter";
import { foldCase } from "../git/tracked-paths.ts";
import { PathPattern } from "../globs/path-pattern.ts";
import { toByteString } from "./byte-order.ts";

/** Locates a folder: its depth below the listing's root or, for an ancestor, the names from it down to the root. */
export type Position = number | readonly string[];

interface IgnoreRule {
  pattern: PathPattern;
  negated: boolean;
}

/** The rules of one ignore file, chained to the outer files that it overrides. As in git, rules match bytes. */
export class IgnoreRules {
  readonly #lastFirst: IgnoreRule[];
  readonly #outer: IgnoreRules | undefined;
  readonly #ignoreCase: boolean;
  readonly #depth: number;
  readonly #namesToRoot: string[];

  constructor(content: Uint8Array, position: Position, outer: IgnoreRules | undefined, ignoreCase: boolean = false) {
    const written = Buffer.from(content).toString("latin1");
    const text = ignoreCase ? foldCase(written) : written;
    this.#ignoreCase = ignoreCase;
    this.#lastFirst = text
      .replace(/^\xef\xbb\xbf/, "")
      .split(/\r?\n|\r$/)
      .flatMap(parseLine)
      .reverse();
    this.#outer = outer;
    this.#depth = typeof position === "number" ? position : 0;
    this.#namesToRoot = typeof position === "number" ? [] : this.#normalize(position);
  }

  /** The wildcard-free names that this file's rules end in. A folder with such a name is probably ignored. */
  get literalNames(): string[] {
    return this.#lastFirst.flatMap(({ pattern: { finalName }, negated }) =>
      finalName && !negated ? [decodeName(Buffer.from(finalName, "latin1"))] : [],
    );
  }

  /** Whether the rules ignore this entry. The caller must check its parent folders. */
  ignores(names: readonly string[], isFolder: boolean): boolean {
    const bytes = this.#normalize(names);
    let rule = this.#lastMatch(bytes, isFolder);
    for (let file = this.#outer; file && !rule; file = file.#outer) rule = file.#lastMatch(bytes, isFolder);
    return rule !== undefined && !rule.negated;
  }

  #normalize(names: readonly string[]): string[] {
    const bytes = names.map(toByteString);
    return this.#ignoreCase ? bytes.map(foldCase) : bytes;
  }

  #lastMatch(names: readonly string[], isFolder: boolean): IgnoreRule | undefined {
    const below = this.#namesToRoot.concat(names.slice(this.#depth));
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
