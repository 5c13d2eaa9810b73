import type { ExecutionEnv } from "@execenv/core";
import type { Budget } from "../budget.ts";
import type { LineMatcher } from "../regex/line-matcher.ts";

/** A line of a file, without its `\n` or `\r\n`. */
export interface GrepLine {
  /** The first is 1. */
  line: number;
  /** UTF-8 with substitution. */
  text: string;
  /** Whether `text` is only a part of the line, for `maxLineLength`. */
  truncated: boolean;
  /** Where in the line `text` starts, if `aroundMatch` has moved it from the start. */
  offset?: number;
}

/** A line that matches. */
export interface GrepMatch extends GrepLine {
  /** Absolute. */
  path: string;
  /** From the root, with `/` between names. If the root is the file, its name. */
  relativePath: string;
  /** Up to `context` lines, whether or not they match. */
  before: GrepLine[];
  after: GrepLine[];
}

export interface SearchedFile {
  path: string;
  relativePath: string;
  size: number;
}

/** One search, as every way of running it needs it. */
export interface Query {
  env: ExecutionEnv;
  budget: Budget;
  matcher: LineMatcher;
  context: number;
  maxLineLength: number;
  aroundMatch: boolean;
  maxMatchesPerFile: number;
}

/** The matches of a run of files, filled in as they are found, so that a search which is cut short keeps them. */
export class Findings {
  readonly #byFile = new Map<SearchedFile, GrepMatch[]>();
  readonly #files: readonly SearchedFile[];
  /** No more than this many are of use. */
  readonly limit: number;

  constructor(files: readonly SearchedFile[], limit: number) {
    this.#files = files;
    this.limit = limit;
  }

  /** Replaces what an earlier attempt found in the file. */
  set(file: SearchedFile, matches: GrepMatch[]): void {
    this.#byFile.set(file, matches);
  }

  inOrder(): GrepMatch[] {
    return this.#files.flatMap((file) => this.#byFile.get(file) ?? []);
  }
}
