import { type ExecutionEnv, FileError, type FileResult, pathRules, unwrap } from "@execenv/core";
import { type Rules, rules, show } from "@execenv/core/adapter";
import type { Budget, BudgetOptions, Coverage } from "../budget.ts";
import { parseGlob } from "../globs/parse-glob.ts";
import { checkArgument, envRule, runJob } from "../job.ts";
import { LineMatcher } from "../regex/line-matcher.ts";
import { parsePattern } from "../regex/parse.ts";
import { type ListOptions, listTree } from "../tree/index.ts";
import { type SearchOptions, searchRules } from "./options.ts";
import type { GrepMatch, SearchedFile } from "./query.ts";
import { searchFiles } from "./search-files.ts";
import { TargetSearch } from "./target-search.ts";

/** Options of {@link grep}. Its `root` may also be one file, and `maxMatches` is 10,000 by default. */
export interface GrepOptions extends SearchOptions {
  /** Search only what matches one of these globs, or is below a match. They are read like those of `exclude`. */
  include?: readonly string[] | undefined;
  /** Take the pattern for plain text. */
  literal?: boolean | undefined;
  ignoreCase?: boolean | undefined;
  /** How many lines to give before and after each match. 0 by default, 100 at most. */
  context?: number | undefined;
  /** 1 lists the files that match. What it leaves out does not make the answer incomplete. */
  maxMatchesPerFile?: number | undefined;
  /** Where a line's `text` is cut; all of the line is searched. 2,000 by default. */
  maxLineLength?: number | undefined;
  /** If the cut would hide the first match of a line, give the part around that and not the start. */
  aroundMatch?: boolean | undefined;
}

/** What {@link grep} found. */
export interface GrepResult extends Coverage {
  /** Sorted by the bytes of the path, and then by line. */
  matches: GrepMatch[];
}

const grepRules: Rules<Omit<GrepOptions, keyof BudgetOptions>> = {
  ...searchRules,
  include: rules.listOf(rules.path),
  literal: rules.boolean,
  ignoreCase: rules.boolean,
  context: rules.integer(0, 100),
  maxMatchesPerFile: rules.integer(1),
  maxLineLength: rules.integer(0, 2 ** 28),
  aroundMatch: rules.boolean,
};

/** Finds the lines of text files that match a regular expression. The answer is the same on every target. */
export function grep(env: ExecutionEnv, pattern: string, options?: GrepOptions): FileResult<GrepResult> {
  return runJob({ name: "grep", options, rules: grepRules }, async (budget) => {
    checkArgument("env", env, envRule);
    checkArgument("pattern", pattern, rules.string);
    const { root = ".", include = [], exclude, gitignore = true, maxMatches = 10_000 } = options ?? {};
    const { context = 0, maxLineLength = 2000, aroundMatch = false, maxMatchesPerFile = Infinity } = options ?? {};
    const expression = parsePattern(pattern, options ?? {});
    const query = {
      env,
      budget,
      matcher: new LineMatcher(expression),
      context,
      maxLineLength,
      aroundMatch,
      maxMatchesPerFile,
    };
    const included = include.flatMap((glob) => parseGlob(glob, { floating: true }));
    const wanted = included.length > 0 ? included.flatMap((one) => [one, one.below]) : undefined;

    const scope = await budget.whileTimeLasts(() => findFiles(env, root, { exclude, gitignore, wanted }, budget));
    if (!scope) return { matches: [] };
    // A file that is too large for what is left does not keep the smaller ones from being searched.
    const files = scope.files.filter(({ size }) => budget.takeBytes(size));
    return { matches: await searchFiles(query, new TargetSearch(query, expression, scope.folder), files, maxMatches) };
  });
}

/** The files to search, and the folder that their relative paths start from. */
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
    if (!(thrown instanceof FileError && thrown.code === "not_directory")) throw thrown;
  }
  const { path, name } = unwrap(await env.fileInfo(root, budget.signal));
  const { kind, size } = unwrap(
    await env.fileInfo(unwrap(await env.canonicalPath(path, budget.signal)), budget.signal),
  );
  if (kind !== "file")
    throw new FileError("not_regular_file", `Cannot search ${show(path)}: it is no folder or regular file.`, { path });
  const folder = pathRules(env.target?.pathStyle ?? "posix").parent(path);
  return { folder, files: budget.takeEntry() ? [{ path, relativePath: name, size }] : [] };
}
