import { hasRawBytes } from "@execenv/core/adapter";
import type { Expression } from "../regex/expression.ts";
import { grepPrefilter } from "../regex/grep-prefilter.ts";
import { ripgrepPrefilter } from "../regex/ripgrep-prefilter.ts";
import { SEARCH_SCRIPT } from "../search.generated.ts";
import { LineSplitter } from "./line-splitter.ts";
import { PrefilterOutputParser } from "./prefilter-output.ts";
import type { BatchMatches, Query, SearchedFile } from "./query.ts";

const EXIT_NO_SEARCH_PROGRAM = 3;
const EXIT_UNSEARCHABLE_FILES = 4;
/** Errors that mean the search script cannot run on this target. Reading the files may still work. */
const CANNOT_RUN_CODES = new Set([
  "policy_denied",
  "not_supported",
  "spawn_error",
  "shell_unavailable",
  "invalid",
  "timeout",
]);
const VARIABLES = { LC_ALL: "C", GREP_OPTIONS: null };

/** Searches what it can on the target. Returns the remaining files, which the caller must read and search. */
export type TargetSearch = (files: readonly SearchedFile[], batchMatches: BatchMatches) => Promise<SearchedFile[]>;

/** Prefilters files with the target's ripgrep or grep, so that only lines that may match are sent to the client. */
export function createTargetSearch(query: Query, expression: Expression, folder: string): TargetSearch {
  const { env, budget, context } = query;
  const argv = ["sh", "-c", SEARCH_SCRIPT, "sh", ripgrepPrefilter(expression), grepPrefilter(expression), `${context}`];
  // A guarded env is not searched by a command, which would bypass the guard's path rules.
  let usable = env.target?.pathStyle === "posix" && !env.supports("guarded");

  return async (files, batchMatches) => {
    let candidates = files.filter(hasPrintablePath);
    let outcome = await run(candidates, batchMatches);
    if (outcome instanceof Set) {
      const unsearchable = outcome;
      candidates = candidates.filter((file) => !unsearchable.has(file));
      outcome = await run(candidates, batchMatches);
    }
    const searched = new Set(outcome === "done" ? candidates : []);
    return files.filter((file) => !searched.has(file));
  };

  /** Runs the script once. If it returns a set, nothing was searched: run it again without the files in the set. */
  async function run(
    files: SearchedFile[],
    batchMatches: BatchMatches,
  ): Promise<"done" | "failed" | Set<SearchedFile>> {
    if (!usable || files.length === 0) return "failed";
    const output = new PrefilterOutputParser(query, files, batchMatches);
    const splitter = new LineSplitter(output, budget);
    const options = { cwd: folder, env: VARIABLES, stdin: "pipe", abortSignal: budget.signal } as const;
    const command = env.execStream(argv, options);
    // The result of the write can be ignored: a failure also ends the stream of events below.
    void command
      .write(files.map(({ relativePath }) => `./${relativePath}\n`).join(""))
      .then(() => command.closeStdin());

    for await (const event of command) {
      if (event.type === "stdout") {
        await splitter.push(event.data);
        if (output.isMalformed) break;
        if (output.hasEnough) return "done";
      } else if (event.type === "exit") {
        if (event.exitCode === 0) return "done";
        if (event.exitCode === EXIT_UNSEARCHABLE_FILES) return output.unsearchable;
        if (event.exitCode === EXIT_NO_SEARCH_PROGRAM) usable = false;
      } else if (event.type === "error") {
        if (!CANNOT_RUN_CODES.has(event.error.code)) throw event.error;
        usable = false;
      } else if (event.type === "stderr") break;
    }
    for (const file of files) batchMatches.byFile.set(file, []);
    return "failed";
  }
}

/** The script reads and prints one path per line, so a path must be valid UTF-8 without a newline. */
function hasPrintablePath({ relativePath }: SearchedFile): boolean {
  return !relativePath.includes("\n") && !hasRawBytes(relativePath);
}
