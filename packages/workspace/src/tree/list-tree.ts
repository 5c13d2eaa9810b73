import { type ExecutionEnv, type FileInfo, pathRules, unwrap } from "@execenv/core";
import { type Rules, rules } from "@execenv/core/adapter";
import type { Budget } from "../budget.ts";
import { parseGlob } from "../globs/parse-glob.ts";
import { sortByRelativePath } from "./byte-order.ts";
import { Survey, type SurveyOptions } from "./survey.ts";

/** An entry below a job's root. */
export interface TreeEntry extends FileInfo {
  /** From the root, with `/` between names on every target. */
  relativePath: string;
}

/** What a job leaves out of a tree. A folder that is left out takes all below it along. */
export interface TreeFilter {
  /** Globs. One with no slash but a final one matches a name at any depth; any other matches the path from the root. */
  exclude?: readonly string[] | undefined;
  /** Leave out `.git`, and what git ignores: what its ignore files match, unless it is tracked. */
  gitignore?: boolean | undefined;
}

export const treeFilterRules: Rules<TreeFilter> = { exclude: rules.listOf(rules.path), gitignore: rules.boolean };

export type ListOptions = TreeFilter & Pick<SurveyOptions, "maxDepth" | "wanted">;

/**
 * Everything below the folder `root`, which alone may be a link, sorted by bytes. Each entry comes with its parents
 * and is paid for. What the budget cuts off or cannot be read is recorded there; any other failure is thrown.
 */
export async function listTree(
  env: ExecutionEnv,
  root: string,
  { exclude = [], gitignore = false, maxDepth, wanted }: ListOptions,
  budget: Budget,
): Promise<TreeEntry[]> {
  const excluded = exclude.flatMap((glob) => parseGlob(glob, { floating: true }));
  const entries: TreeEntry[] = [];
  await budget.whileTimeLasts(async () => {
    const absolute = unwrap(await env.absolutePath(root, budget.signal));
    const paths = pathRules(env.target?.pathStyle ?? "posix");
    const survey = new Survey(env, paths, budget, { excluded, gitignore, maxDepth, wanted }, entries);
    // The final separator lets the root be a link, as a final "." would, which every path would then carry.
    await survey.run(paths.anchor(paths.name(absolute) === "." ? paths.parent(absolute) : paths.trim(absolute), ""));
  });
  return sortByRelativePath(entries);
}

/** The entries up to the first file that the budget cannot pay for. */
export function withinBytes(entries: TreeEntry[], budget: Budget): TreeEntry[] {
  const firstTooLarge = entries.findIndex(({ kind, size }) => kind === "file" && !budget.takeBytes(size));
  return firstTooLarge === -1 ? entries : entries.slice(0, firstTooLarge);
}
