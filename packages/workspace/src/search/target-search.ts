import { hasRawBytes } from "@execenv/core/adapter";
import type { Expression } from "../regex/expression.ts";
import { grepSieve } from "../regex/grep-sieve.ts";
import { ripgrepSieve } from "../regex/ripgrep-sieve.ts";
import { SEARCH_SCRIPT } from "../search.generated.ts";
import { LineSplitter } from "./line-splitter.ts";
import type { Findings, Query, SearchedFile } from "./query.ts";
import { SieveOutput } from "./sieve-output.ts";

const NO_TOOL = 3;
const UNFIT_FILES = 4;
/** These say that the command cannot run here, and nothing against file calls. */
const NO_COMMAND = new Set([
  "policy_denied",
  "not_supported",
  "spawn_error",
  "shell_unavailable",
  "invalid",
  "timeout",
]);
const VARIABLES = { LC_ALL: "C", GREP_OPTIONS: null };

/** Has the target's ripgrep or grep sift the files, so that only lines which may match are sent. */
export class TargetSearch {
  readonly #query: Query;
  readonly #folder: string;
  readonly #argv: string[];
  #usable: boolean;

  constructor(query: Query, expression: Expression, folder: string) {
    const { env, context } = query;
    this.#query = query;
    this.#folder = folder;
    this.#argv = ["sh", "-c", SEARCH_SCRIPT, "sh", ripgrepSieve(expression), grepSieve(expression), String(context)];
    // A command would get round a guard's path rules.
    this.#usable = env.target?.pathStyle === "posix" && !env.supports("guarded");
  }

  /** Searches those files that it can, and gives the others. */
  async search(files: readonly SearchedFile[], findings: Findings): Promise<SearchedFile[]> {
    let sifted = files.filter(fitsOnALine);
    let outcome = await this.#run(sifted, findings);
    if (outcome instanceof Set) {
      const unfit = outcome;
      sifted = sifted.filter((file) => !unfit.has(file));
      outcome = await this.#run(sifted, findings);
    }
    const searched = new Set(outcome === "done" ? sifted : []);
    return files.filter((file) => !searched.has(file));
  }

  /** A set holds the files that kept the command from searching any. */
  async #run(files: SearchedFile[], findings: Findings): Promise<"done" | "failed" | Set<SearchedFile>> {
    if (!this.#usable || files.length === 0) return "failed";
    const { env, budget } = this.#query;
    const output = new SieveOutput(this.#query, files, findings);
    const splitter = new LineSplitter(output, budget);
    const options = { cwd: this.#folder, env: VARIABLES, stdin: "pipe", abortSignal: budget.signal } as const;
    const command = env.execStream(this.#argv, options);
    // A failure to write also ends the events.
    void command
      .write(files.map(({ relativePath }) => `./${relativePath}\n`).join(""))
      .then(() => command.closeStdin());

    for await (const event of command) {
      if (event.type === "stdout") {
        await splitter.push(event.data);
        if (output.garbled) break;
        if (output.hasEnough) return "done";
      } else if (event.type === "exit") {
        if (event.exitCode === 0) return "done";
        if (event.exitCode === UNFIT_FILES) return output.unfit;
        if (event.exitCode === NO_TOOL) this.#usable = false;
      } else if (event.type === "error") {
        if (!NO_COMMAND.has(event.error.code)) throw event.error;
        this.#usable = false;
      } else if (event.type === "stderr") break;
    }
    for (const file of files) findings.set(file, []);
    return "failed";
  }
}

/** The script takes and prints names as lines of text. */
function fitsOnALine({ relativePath }: SearchedFile): boolean {
  return !relativePath.includes("\n") && !hasRawBytes(relativePath);
}
