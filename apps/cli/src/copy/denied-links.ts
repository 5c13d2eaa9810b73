import { posix } from "node:path";
import { pathRules, unwrap } from "@execenv/core";
import { type CopyOptions, walkTree } from "@execenv/workspace";
import type { CopyEndpoint } from "./endpoint.ts";

/** A symbolic link whose path the destination's policy denies, and its target. Both are relative to the source. */
interface DeniedLink {
  link: string;
  target: string;
}

/**
 * Finds links in the source whose path the destination denies, and whose target is also in the source. If `.env` links
 * to `secrets.txt`, the guard would otherwise let the content in as `secrets.txt`. As in the guard, a link that is only
 * inside a denied folder does not count: links in `node_modules` point to a monorepo's own packages.
 */
export async function findDeniedLinks(
  from: CopyEndpoint,
  to: CopyEndpoint,
  { exclude, gitignore, abortSignal }: CopyOptions,
): Promise<DeniedLink[]> {
  if (!to.env.supports("guarded")) return [];
  const paths = pathRules("posix");
  const root = paths.anchor(unwrap(await from.env.canonicalPath(from.path, abortSignal)), "");
  const { entries } = unwrap(await walkTree(from.env, root, { exclude, gitignore, abortSignal }));
  const isDenied = async (relativePath: string): Promise<boolean> => {
    const info = await to.env.fileInfo(paths.anchor(to.path, relativePath), abortSignal);
    return !info.ok && info.error.reason === "denied";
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
