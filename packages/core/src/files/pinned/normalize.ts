import type { PinnedFileBackend } from "../../contract/file-backend.ts";
import { type PathRules, pathRules } from "../../paths/rules.ts";
import { fileErrorCode, fileFailure } from "../failures.ts";

export const paths: PathRules = pathRules("posix");

interface NormalizeOptions {
  abortSignal?: AbortSignal | undefined;
  /** Create a missing folder that is followed by `.` or `..`, for calls that create parents. */
  creates?: boolean;
}

/** Whether a path has no `.`, `..`, empty component or trailing slash. */
export function isNormalized(path: string): boolean {
  return path === "/" || !/\/\.{0,2}(\/|$)/.test(path);
}

/** Removes `.`, `..` and extra slashes from an absolute path. It throws if a name before a `..` is a link. */
export async function normalizePath(
  files: PinnedFileBackend,
  path: string,
  options: NormalizeOptions = {},
): Promise<string> {
  if (isNormalized(path)) return path;
  const names = path.split("/").filter((name) => name !== "");
  let normalized = "/";
  for (const [index, name] of names.entries()) {
    if (name === ".." || (name === "." && index === names.length - 1)) await requireFolder(files, normalized, options);
    if (name === "..") normalized = paths.parent(normalized);
    else if (name !== ".") normalized = paths.anchor(normalized, name);
  }
  return normalized;
}

export async function requireFolder(
  files: PinnedFileBackend,
  path: string,
  { abortSignal, creates }: NormalizeOptions = {},
): Promise<void> {
  try {
    const { kind } = await files.info(path, abortSignal);
    if (kind !== "directory") throw fileFailure(kind === "symlink" ? "path_changed" : "not_directory");
  } catch (thrown) {
    if (!creates || fileErrorCode(thrown) !== "not_found") throw thrown;
    await files.createDir(path, true);
  }
}
