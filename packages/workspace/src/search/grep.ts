import { type ExecutionEnv, FileError, type FileResult, unwrap } from "@execenv/core";
import { type OptionsOf, rules, show } from "@execenv/core/adapter";
import { checkArgument, hasCode, pathRulesOf } from "@execenv/core/internal";
import type { Budget, Coverage } from "../budget.ts";
import { parseGlob } from "../globs/parse-glob.ts";
import { envRule, runOperation } from "../operation.ts";
import { LineMatcher } from "../regex/line-matcher.ts";
import { parsePattern } from "../regex/parse.ts";
import { type ListOptions, listTree } from "../tree/list-tree.ts";
import { type SearchOptions, searchRules } from "./options.ts";
import type { GrepMatch, SearchedFile } from "./query.ts";
import { searchFiles } from "./search-files.ts";
import { createTargetSearch } from "./target-search.ts";

const grepRules = {
  ...searchRules,
  /** Search only files that match one of these globs, or are in a folder that does. The syntax is that of `exclude`. */
  include: rules.listOf(rules.path),
  /** Treat the pattern as plain text, not as a regular expression. */
  literal: rules.boolean,
  ignoreCase: rules.boolean,
  /** How many lines to return before and after each match. 0 by default, 100 at most. */
  context: rules.integer(0, 100),
  /** Use 1 to list the files that match. Matches beyond this limit do not make the result incomplete. */
  maxMatchesPerFile: rules.integer(1),
  /** The length at which a line's `text` is truncated. The whole line is still searched. 2,000 by default. */
  maxLineLength: rules.integer(0, 2 ** 28),
  /** If truncation would hide a line's first match, return the text around the match instead of the line's start. */
  aroundMatch: rules.boolean,
};

/** Options of {@link grep}. Its `root` may also be one file, and `maxMatches` is 10,000 by default. */
export interface GrepOptions extends SearchOptions, OptionsOf<typeof grepRules> {}

/** What {@link grep} found. */
export interface GrepResult extends Coverage {
  /** Sorted by the bytes of the path, and then by line. */
  matches: GrepMatch[];
}

/** Finds the lines of text files that match a regular expression. The result is the same on every target. */
export function grep(env: ExecutionEnv, pattern: string, options?: GrepOptions): FileResult<GrepResult> {
  return runOperation("grep", options, grepRules, async (budget) => {
    checkArgument("env", env, envRule);
    checkArgument("pattern", pattern, rules.string);
    const { root = ".", include = [], exclude, gitignore = true, maxMatches = 10_000 } = options ?? {};
    const { context = 0, maxLineLength = 2000, aroundMatch = false, maxMatchesPerFile = Infinity } = options ?? {};
    const expression = parsePattern(pattern, options ?? {});
    const matcher = new LineMatcher(expression);
    const query = { env, budget, matcher, context, maxLineLength, aroundMatch, maxMatchesPerFile };
    const included = include.flatMap((glob) => parseGlob(glob, { matchBase: true }));
    const wanted = included.length > 0 ? included.flatMap((glob) => [glob, glob.descendants]) : undefined;

    const scope = await budget.runUntilTimeout(() => findFiles(env, root, { exclude, gitignore, wanted }, budget));
    if (!scope) return { matches: [] };
    // Skip each file that exceeds the remaining `maxBytes`, and still search the smaller files after it.
    const files = scope.files.filter(({ size }) => budget.chargeBytes(size));
    const searchOnTarget = createTargetSearch(query, expression, scope.folder);
    return { matches: await searchFiles(query, searchOnTarget, files, maxMatches) };
  });
}

/** Lists the files to search, and returns the folder that their relative paths start from. */
async function findFiles(
  env: ExecutionEnv,
  root: string,
  options: ListOptions,
  budget: Budget,
): Promise<{ folder: string; files: SearchedFile[] }> {
  try {
    const entries = await listTree(env, root, options, budget);
    return { folder: root, files: entries.filter(({ kind }) => kind === "file") };
  } catch (thrown) {
    if (!hasCode(thrown, "not_directory")) throw thrown;
  }
  const { path, name } = unwrap(await env.fileInfo(root, budget.signal));
  const realPath = unwrap(await env.canonicalPath(path, budget.signal));
  const { kind, size } = unwrap(await env.fileInfo(realPath, budget.signal));
  if (kind !== "file") {
    const message = `Cannot search ${show(path)}: not a directory or a regular file.`;
    throw new FileError("not_regular_file", message, { path });
  }
  const folder = pathRulesOf(env).parent(path);
  return { folder, files: budget.chargeEntry() ? [{ path, relativePath: name, size }] : [] };
}
