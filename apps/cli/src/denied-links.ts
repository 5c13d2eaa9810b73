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
 * sees such a link, so it would let the content of a `.env` in under the target's name.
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
  const found: DeniedLink[] = [];
  for (const { path, relativePath: link } of entries.filter(({ kind }) => kind === "symlink")) {
    const real = await from.env.canonicalPath(path, abortSignal);
    if (!real.ok || !real.value.startsWith(root)) continue;
    const there = await to.env.fileInfo(paths.anchor(to.path, link), abortSignal);
    if (!there.ok && there.error.reason === "denied") found.push({ link, target: real.value.slice(root.length) });
  }
  return found;
}
