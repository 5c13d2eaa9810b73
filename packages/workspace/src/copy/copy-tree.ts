import { type ExecutionEnv, type FileError, ok, type Result } from "@execenv/core";
import { type Rules, rules } from "@execenv/core/adapter";
import type { Budget, BudgetOptions, Coverage } from "../budget.ts";
import { parseGlob } from "../globs/parse-glob.ts";
import { checkArgument, envRule, runJob } from "../job.ts";
import { sortByRelativePath, type TreeFilter, treeFilterRules } from "../tree/index.ts";
import { findInExistingGit } from "./existing-git.ts";
import { findUnchanged } from "./find-unchanged.ts";
import { listDestination } from "./list-destination.ts";
import { listSource } from "./list-source.ts";
import { openDestination, openSource } from "./open-places.ts";
import { makePlan } from "./plan.ts";
import { removeStaleRefs, settleGit } from "./settle-git.ts";
import { type CopyProgress, Tally, type Unwritten } from "./tally.ts";
import { transfer } from "./transfer.ts";

/** Options of {@link copyTree}. */
export interface CopyOptions extends TreeFilter, BudgetOptions {
  /**
   * Leave a file alone if the destination has it with the same size and mode, and with the same time in whole seconds
   * (`true`) or the same SHA-256 (`"content"`). With `true`, the newest files are compared by content too, since an edit
   * within one second keeps the time. A link is left alone if it has the same target.
   */
  onlyChanged?: boolean | "content" | undefined;
  /**
   * Whether the source is trusted with a git directory that the destination has, and so with its hooks. That is then
   * brought up to date, unless it has commits of its own. By default, only within one env and from this machine to an
   * env of another kind.
   */
  updateGit?: boolean | undefined;
  /** Called after each entry, and during a large file. If it throws, the copy ends with `callback_error`. */
  onProgress?: ((progress: CopyProgress) => void) | undefined;
}

/** What {@link copyTree} did. It is not `complete` if anything is `unwritten`. */
export interface CopyResult extends Coverage {
  /** How many files, links and new folders were sent. */
  entries: number;
  /** The size of those files. */
  bytes: number;
  /** How many files and links were left alone as unchanged: by `onlyChanged`, and always in a git directory. */
  unchanged: number;
  /** The relative paths of FIFOs, sockets and devices, which are never copied. */
  special: string[];
  /** Sorted by path. */
  unwritten: Unwritten[];
}

const COPY_RULES: Rules<Omit<CopyOptions, keyof BudgetOptions>> = {
  ...treeFilterRules,
  onlyChanged: rules.oneOf(true, false, "content"),
  updateGit: rules.boolean,
  onProgress: rules.callback,
};

interface End {
  env: ExecutionEnv;
  path: string;
}

/**
 * Copies what is in the folder `fromPath` into the folder `toPath`, which is created if need be. It keeps modes, times,
 * links and empty folders, and removes only what it replaces. The source is not trusted: nothing that it sends lands
 * outside `toPath`, or in a git directory that is already there.
 */
export async function copyTree(
  fromEnv: ExecutionEnv,
  fromPath: string,
  toEnv: ExecutionEnv,
  toPath: string,
  options: CopyOptions = {},
): Promise<Result<CopyResult, FileError>> {
  const result = await runJob({ name: "copyTree", options, rules: COPY_RULES }, async (budget) => {
    checkArgument("source env", fromEnv, envRule);
    checkArgument("source path", fromPath, rules.path);
    checkArgument("destination env", toEnv, envRule);
    checkArgument("destination path", toPath, rules.path);
    // The listing would refuse a bad glob too, but by then the destination may have been created.
    for (const glob of options.exclude ?? []) parseGlob(glob, { floating: true });

    const tally = new Tally(options.onProgress);
    const [from, to] = [
      { env: fromEnv, path: fromPath },
      { env: toEnv, path: toPath },
    ];
    await budget.whileTimeLasts(() => copy(from, to, options, budget, tally)).finally(() => tally.close());
    const { entries, bytes, unchanged, special } = tally;
    return { entries, bytes, unchanged, special, unwritten: sortByRelativePath(tally.unwritten) };
  });
  return result.ok && result.value.unwritten.length > 0 ? ok({ ...result.value, complete: false }) : result;
}

async function copy(fromEnd: End, toEnd: End, options: CopyOptions, budget: Budget, tally: Tally): Promise<void> {
  const { exclude, gitignore, onlyChanged } = options;
  const { signal } = budget;
  const isOutgoing = fromEnd.env.kind === "host" && toEnd.env.kind !== "host";
  const updateGit = options.updateGit ?? (isOutgoing || fromEnd.env === toEnd.env);
  const opening = openSource(fromEnd.env, fromEnd.path, signal);
  const [from, listed, to] = await Promise.all([
    opening,
    opening.then((place) => listSource(place, { exclude, gitignore }, budget)),
    openDestination(toEnd.env, toEnd.path, { opening, mayBeInGit: updateGit }, signal),
  ]);
  const present = await listDestination(to, listed, signal);
  const ends = { from, to, present: present.entries, byContent: onlyChanged === "content", updateGit };
  const inGit = await findInExistingGit({ ...ends, source: listed }, signal);
  const unchanged = await findUnchanged({ ...ends, source: onlyChanged ? listed : [...inGit.values()].flat() }, signal);
  const { withheld, staleRefs } = await settleGit(inGit, { ...ends, unchanged }, tally, signal);
  const source = listed.filter((entry) => !withheld.has(entry));
  const plan = makePlan({ source, present, unchanged, newRoot: to.isNew ? from.rootEntry : undefined }, budget, tally);
  await transfer({ from, to, plan, budget, tally });
  // After a gap, the packed refs may not have arrived.
  if (budget.coverage().complete) await removeStaleRefs(to, staleRefs, tally, signal);
}
