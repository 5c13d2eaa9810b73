import { posix } from "node:path";
import { pathRules, unwrap } from "@execenv/core";
import { type CopyOptions, walkTree } from "@execenv/workspace";
import type { End } from "./copy-folder.ts";

/** A link whose name the destination denies, and what it leads to. Both are relative to the source. */
export interface DeniedLink {
  link: string;
  target: string;
}

/**
 * The source's links that a guarded destination denies, and that lead to something else in the source. The guard never
 * sees such a link, so it would let the content of a `.env` in under the target's name. As for the guard, a link that
 * merely lies in a denied folder does not count: those in `node_modules` lead to a monorepo's own packages.
 */
export async function findDeniedLinks(
  from: End,
  to: End,
  { exclude, gitignore, abortSignal }: CopyOptions,
): Promise<DeniedLink[]> {
  if (!to.env.supports("guarded")) return [];
  const paths = pathRules("posix");
  const root = paths.anchor(unwrap(await from.env.canonicalPath(from.path, abortSignal)), "");
  const { entries } = unwrap(await walkTree(from.env, root, { exclude, gitignore, abortSignal }));
  const isDenied = async (relativePath: string): Promise<boolean> => {
    const there = await to.env.fileInfo(paths.anchor(to.path, relativePath), abortSignal);
    return !there.ok && there.error.reason === "denied";
  };
  const found: DeniedLink[] = [];
  for (const { path, relativePath: link } of entries.filter(({ kind }) => kind === "symlink")) {
    const real = await from.env.canonicalPath(path, abortSignal);
    if (!real.ok || !real.value.startsWith(root)) continue;
    if ((await isDenied(link)) && !(await isDenied(posix.dirname(link))))
      found.push({ link, target: real.value.slice(root.length) });
  }
  return found;
}
