import { type ExecutionEnv, type FileError, ok, type Result } from "@execenv/core";
import { type OptionsOf, type Rule, rules } from "@execenv/core/adapter";
import { checkArgument } from "@execenv/core/internal";
import type { Budget, BudgetOptions, Coverage } from "../budget.ts";
import { parseGlob } from "../globs/parse-glob.ts";
import { envRule, runOperation } from "../operation.ts";
import { sortByRelativePath } from "../tree/byte-order.ts";
import { type TreeFilter, treeFilterRules } from "../tree/list-tree.ts";
import { type CopyProgress, CopyStats, type Unwritten } from "./copy-stats.ts";
import { findInExistingGit } from "./existing-git.ts";
import { findUnchanged } from "./find-unchanged.ts";
import { planGitUpdates, removeStaleRefs } from "./git-updates.ts";
import { listDestination } from "./list-destination.ts";
import { listSource } from "./list-source.ts";
import { openDestination, openSource } from "./open-endpoints.ts";
import { makePlan } from "./plan.ts";
import { readWithinBudget, writeEntries } from "./transfer.ts";

const copyRules = {
  ...treeFilterRules,
  /**
   * Skip a file if the destination has it with the same size and mode, and the same time in whole seconds (`true`) or
   * the same SHA-256 (`"content"`). With `true`, the newest files are also compared by content, because an edit within
   * the same second does not change the time. A link is skipped if it has the same target.
   */
  onlyChanged: rules.oneOf(true, false, "content"),
  /**
   * Whether the source is trusted to update a git directory that exists at the destination, including its hooks. A git
   * directory with commits of its own is never updated. By default, true only within one env, and from a host env to an
   * env of another kind.
   */
  updateGit: rules.boolean,
  /** Called after each entry, and during a large file. If it throws, the copy ends with `callback_error`. */
  onProgress: rules.callback as Rule<(progress: CopyProgress) => void>,
};

/** Options of {@link copyTree}. */
export interface CopyOptions extends TreeFilter, BudgetOptions, OptionsOf<typeof copyRules> {}

/** What {@link copyTree} did. It is not `complete` if anything is `unwritten`. */
export interface CopyResult extends Coverage {
  /** How many files, links and new folders were sent. */
  entries: number;
  /** The total size of the files that were sent. */
  bytes: number;
  /** How many files and links were skipped as unchanged: with `onlyChanged`, or in an existing git directory. */
  unchanged: number;
  /** The relative paths of FIFOs, sockets and devices, which are never copied. */
  special: string[];
  /** The entries that were not written to the destination, sorted by path. */
  unwritten: Unwritten[];
}

/**
 * Copies the contents of the folder `fromPath` into the folder `toPath`, which is created if needed. It keeps modes,
 * times, links and empty folders, and removes only what it replaces. The source is not trusted: it cannot write outside
 * `toPath`, or into an existing git directory unless `updateGit` allows that.
 */
export async function copyTree(
  fromEnv: ExecutionEnv,
  fromPath: string,
  toEnv: ExecutionEnv,
  toPath: string,
  options: CopyOptions = {},
): Promise<Result<CopyResult, FileError>> {
  const result = await runOperation("copyTree", options, copyRules, async (budget) => {
    checkArgument("source env", fromEnv, envRule);
    checkArgument("source path", fromPath, rules.path);
    checkArgument("destination env", toEnv, envRule);
    checkArgument("destination path", toPath, rules.path);
    // Validate the globs now. The listing does too, but by then the destination may have been created.
    for (const glob of options.exclude ?? []) parseGlob(glob, { matchBase: true });

    const stats = new CopyStats(options.onProgress);
    await budget.runUntilTimeout(() => copy(budget, stats)).finally(() => stats.close());
    const { entries, bytes, unchanged, special } = stats;
    return { entries, bytes, unchanged, special, unwritten: sortByRelativePath(stats.unwritten) };
  });
  return result.ok && result.value.unwritten.length > 0 ? ok({ ...result.value, complete: false }) : result;

  async function copy(budget: Budget, stats: CopyStats): Promise<void> {
    const { exclude, gitignore, onlyChanged } = options;
    const { signal } = budget;
    const isFromHostToOther = fromEnv.kind === "host" && toEnv.kind !== "host";
    const updateGit = options.updateGit ?? (isFromHostToOther || fromEnv === toEnv);
    const openingSource = openSource(fromEnv, fromPath, signal);
    const [from, listed, to] = await Promise.all([
      openingSource,
      openingSource.then((endpoint) => listSource(endpoint, { exclude, gitignore }, budget)),
      openDestination(toEnv, toPath, { openingSource, mayBeInGit: updateGit }, signal),
    ]);
    const existing = await listDestination(to, listed, signal);
    const context = { from, to, existing: existing.entries, stats, signal };
    const inGit = await findInExistingGit(context, listed);
    const candidates = onlyChanged ? listed : [...inGit.values()].flat();
    const unchanged = await findUnchanged(context, candidates, { byContent: onlyChanged === "content" });
    const { skipped, staleRefs } = await planGitUpdates(context, inGit, { unchanged, updateGit });
    const source = listed.filter((entry) => !skipped.has(entry));
    const newRoot = to.isNew ? from.rootEntry : undefined;
    const plan = makePlan({ source, existing, unchanged, newRoot }, budget, stats);
    await writeEntries({ to, plan, budget, stats }, readWithinBudget(from, plan.filesAndLinks, budget, stats));
    // If the copy is incomplete, packed-refs may not have arrived, so the loose refs must stay.
    if (budget.coverage().complete) await removeStaleRefs(context, staleRefs);
  }
}
