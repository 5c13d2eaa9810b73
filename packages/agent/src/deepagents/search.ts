import { EnvError, type ExecutionEnv, type FileInfo, unwrap } from "@execenv/core";
import { type Coverage, glob, grep } from "@execenv/workspace";
import { followLinks } from "../follow-links.ts";
import { type MappedPath, mapPath } from "./map-path.ts";

/** deepagents' `FileInfo`. A folder's path ends in a slash. */
export interface Entry {
  path: string;
  is_dir: boolean;
  size: number;
  modified_at: string;
}

/** deepagents' `GrepMatch`. */
export interface Match {
  path: string;
  line: number;
  text: string;
}

const MAX_MATCHES = 10_000;

/** Lists a folder. A link to a folder is listed as a folder, because deepagents' skill folders are often links. */
export async function list(env: ExecutionEnv, path: string): Promise<Entry[]> {
  const mapped = await mapPath(env, path);
  const entries = unwrap(await env.listDir(mapped.path)).map(async (entry) => {
    const target = entry.kind === "symlink" ? await followLinks(env, entry.path) : undefined;
    return toEntry(mapped, target?.ok ? { ...target.value, path: entry.path } : entry);
  });
  return Promise.all(entries);
}

export async function findFiles(
  env: ExecutionEnv,
  pattern: string,
  { path, timeoutMs }: { path: string; timeoutMs: number },
): Promise<{ files: Entry[]; truncated: boolean }> {
  const { root, below } = splitPattern(pattern, path);
  const mapped = await mapPath(env, root);
  const found = unwrap(await glob(env, below, { root: mapped.path, maxMatches: MAX_MATCHES, timeoutMs }));
  return { files: found.entries.map((entry) => toEntry(mapped, entry)), truncated: isTruncated(found, found.entries) };
}

export async function findText(
  env: ExecutionEnv,
  text: string,
  options: { path: string; include: string | null; maxCount: number | null; timeoutMs: number },
): Promise<{ matches: Match[]; truncated: boolean }> {
  const mapped = await mapPath(env, searchRoot(options.path));
  const found = unwrap(
    await grep(env, text, {
      root: mapped.path,
      literal: true,
      include: options.include ? [options.include] : undefined,
      maxMatches: options.maxCount ?? MAX_MATCHES,
      timeoutMs: options.timeoutMs,
    }),
  );
  const matches = found.matches.map(({ path, line, text }) => ({ path: mapped.toAgentPath(path), line, text }));
  return { matches, truncated: isTruncated(found, matches) };
}

/** deepagents passes `/` when the model gives no path. Search the env's `cwd` then, not the whole machine. */
function searchRoot(path: string): string {
  return path === "/" || path === "" ? "." : path;
}

/** Splits an absolute pattern into a root (its folders before the first wildcard) and a relative pattern. */
function splitPattern(pattern: string, path: string): { root: string; below: string } {
  const root = searchRoot(path);
  if (!pattern.startsWith("/")) return { root, below: pattern };
  const isFromRoot = root === "." || pattern.startsWith(root.endsWith("/") ? root : `${root}/`);
  if (!isFromRoot) return { root, below: pattern.slice(1) };
  const end = pattern.lastIndexOf("/", pattern.search(/[*?[{\\]|.$/));
  return { root: pattern.slice(0, end) || "/", below: pattern.slice(end + 1) };
}

/** Throws if a limit was reached before any match, because deepagents would report that as "no matches". */
function isTruncated({ ranOut }: Coverage, found: readonly unknown[]): boolean {
  if (found.length > 0 || ranOut === undefined || ranOut === "matches") return ranOut !== undefined;
  throw new EnvError("too_large", `The search ran out of ${ranOut} before it found anything. Give a narrower path.`);
}

function toEntry(mapped: MappedPath, { path, kind, size, mtimeMs }: FileInfo): Entry {
  const isFolder = kind === "directory";
  return {
    path: mapped.toAgentPath(path) + (isFolder ? "/" : ""),
    is_dir: isFolder,
    size,
    modified_at: new Date(mtimeMs).toISOString(),
  };
}
