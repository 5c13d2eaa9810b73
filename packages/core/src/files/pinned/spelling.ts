import type { PinnedFileBackend } from "../../contract/backend.ts";
import { type PathRules, pathRules } from "../../paths/rules.ts";
import { fileErrorCode, fileFailure } from "../failures.ts";

export const paths: PathRules = pathRules("posix");

/** Options of {@link plainPath}. */
interface Settling {
  abortSignal?: AbortSignal | undefined;
  /** Create a missing folder that `.` or `..` follows, as a call that creates parents does. */
  creates?: boolean;
}

/** Whether a path has no `.`, `..`, empty component or trailing slash. */
export function isPlain(path: string): boolean {
  return path === "/" || !/\/\.{0,2}(\/|$)/.test(path);
}

/** The plain spelling of an absolute path. Folding `..` is exact here, since what precedes it is seen to be no link. */
export async function plainPath(files: PinnedFileBackend, path: string, settling: Settling = {}): Promise<string> {
  if (isPlain(path)) return path;
  const names = path.split("/").filter((name) => name !== "");
  let plain = "/";
  for (const [index, name] of names.entries()) {
    if (name === ".." || (name === "." && index === names.length - 1)) await requireFolder(files, plain, settling);
    if (name === "..") plain = paths.parent(plain);
    else if (name !== ".") plain = paths.anchor(plain, name);
  }
  return plain;
}

export async function requireFolder(
  files: PinnedFileBackend,
  path: string,
  { abortSignal, creates }: Settling = {},
): Promise<void> {
  try {
    const { kind } = await files.info(path, abortSignal);
    if (kind !== "directory") throw fileFailure(kind === "symlink" ? "path_changed" : "not_directory");
  } catch (thrown) {
    if (!creates || fileErrorCode(thrown) !== "not_found") throw thrown;
    await files.createDir(path, true);
  }
}
