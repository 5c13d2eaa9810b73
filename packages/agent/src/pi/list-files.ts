import { type ExecutionEnv, unwrap } from "@execenv/core";
import { encodeName, rules } from "@execenv/core/adapter";
import { checkArgument, pathRulesOf, withAncestors } from "@execenv/core/internal";
import { walkTree } from "@execenv/workspace";
import { globsForNames } from "./exact-names.ts";
import type { PiFileInfo } from "./file-info.ts";

/** pi's `ListFilesOptions`. */
export interface PiListOptions {
  hidden?: boolean;
  gitignore?: boolean;
  exclude?: readonly string[];
  maxEntries?: number;
  maxBytes?: number;
  timeoutMs?: number;
}

/** pi's `FileListing`: depth first, with siblings in the order of their bytes. */
export interface PiListing {
  entries: { path: string; kind: PiFileInfo["kind"] }[];
  truncated: boolean;
}

export async function listFiles(
  env: ExecutionEnv,
  root: string,
  options: PiListOptions,
  abortSignal: AbortSignal | undefined,
): Promise<PiListing> {
  const { hidden = true, gitignore = true, exclude = [] } = options;
  const { maxEntries = 50_000, maxBytes = 4 * 1024 * 1024, timeoutMs = 10_000 } = options;
  for (const [name, value] of Object.entries({ maxEntries, maxBytes, timeoutMs }))
    checkArgument(name, value, rules.integer(0));
  // Apply `maxEntries` after sorting. walkTree's own limit would keep arbitrary entries, not the first ones.
  const tree = unwrap(
    await walkTree(env, root, {
      exclude: [hidden ? ".git" : ".*", ...globsForNames(exclude)],
      gitignore: gitignore && (await isInWorkTree(env, root, abortSignal)),
      timeoutMs: Math.max(timeoutMs, 1),
      abortSignal,
    }),
  );
  // With NUL for the separator, a folder's entries sort before its next sibling.
  const sorted = tree.entries
    .map(({ relativePath: path, kind }) => ({ path, kind, key: encodeName(path.replaceAll("/", "\0")) }))
    .sort((left, right) => Buffer.compare(left.key, right.key));
  const entries: PiListing["entries"] = [];
  let bytes = 0;
  for (const { path, kind, key } of sorted) {
    if (kind === "other") continue;
    bytes += key.length + 2;
    if (entries.length === maxEntries || bytes > maxBytes) return { entries, truncated: true };
    entries.push({ path, kind });
  }
  return { entries, truncated: tree.ranOut !== undefined };
}

/** pi applies ignore files only inside a git work tree. A `.git` that cannot be accessed counts as missing. */
async function isInWorkTree(env: ExecutionEnv, root: string, abortSignal: AbortSignal | undefined): Promise<boolean> {
  const paths = pathRulesOf(env);
  const folders = withAncestors(unwrap(await env.canonicalPath(root, abortSignal)), paths);
  const found = await Promise.all(folders.map((path) => env.exists(paths.anchor(path, ".git"), abortSignal)));
  return found.some((exists) => exists.ok && exists.value);
}
