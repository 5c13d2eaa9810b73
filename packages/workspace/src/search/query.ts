import type { ExecutionEnv } from "@execenv/core";
import type { Budget } from "../budget.ts";
import type { LineMatcher } from "../regex/line-matcher.ts";

/** A line of a file, without its `\n` or `\r\n`. */
export interface GrepLine {
  /** The line number, from 1. */
  line: number;
  /** Decoded as UTF-8, with U+FFFD for invalid bytes. */
  text: string;
  /** Whether `text` was truncated to `maxLineLength`. */
  truncated: boolean;
  /** The index of `text` in the line. Set only if `aroundMatch` dropped the line's start. */
  offset?: number;
}

/** A line that matches. */
export interface GrepMatch extends GrepLine {
  /** The file's absolute path. */
  path: string;
  /** Relative to the root, with `/` between names. If the root is the file itself, the file's name. */
  relativePath: string;
  /** Up to `context` neighbouring lines, whether or not they match. */
  before: GrepLine[];
  after: GrepLine[];
}

export interface SearchedFile {
  path: string;
  relativePath: string;
  size: number;
}

/** The settings of one `grep` call, shared by the search on the target and the search in the client. */
export interface Query {
  env: ExecutionEnv;
  budget: Budget;
  matcher: LineMatcher;
  context: number;
  maxLineLength: number;
  aroundMatch: boolean;
  maxMatchesPerFile: number;
}

/** Where the search of a batch of files stores matches as it finds them, so that a timeout does not lose them. */
export interface BatchMatches {
  /** Each file's matches. A second search of a file replaces those of the first. */
  byFile: Map<SearchedFile, GrepMatch[]>;
  /** The search of the batch can stop after this many matches. */
  limit: number;
}
