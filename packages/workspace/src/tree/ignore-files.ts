import type { ExecutionEnv, FileInfo } from "@execenv/core";
import { pathRulesOf, withAncestors } from "@execenv/core/internal";
import type { Budget } from "../budget.ts";
import { ignorePathError, recordUnreadable } from "./path-errors.ts";

/** Ignore files are untrusted, and every entry is tested against every rule, so their size is limited. */
export const MAX_IGNORE_FILE_BYTES: number = 256 * 1024;

interface OuterFolders {
  /** The folders from the top of the work tree down to the listing's root. */
  folders: { path: string; namesToRoot: string[] }[];
  /** The `.git` entry of the first folder, if it has one. */
  dotGit: FileInfo | undefined;
}

/** A `.gitignore` file in the listing's root or above it. */
interface OuterIgnoreFile {
  content: Uint8Array;
  /** The path segments from the file's folder down to the listing's root. */
  namesToRoot: string[];
}

/** Reads an ignore file. As in git, an ignore file that is a symbolic link is not used. */
export async function readIgnoreFile(
  env: ExecutionEnv,
  file: FileInfo,
  relativePath: string,
  budget: Budget,
): Promise<Uint8Array | undefined> {
  if (file.kind !== "file") return undefined;
  if (file.size > MAX_IGNORE_FILE_BYTES) {
    budget.skipPath(relativePath, "too_large");
    return undefined;
  }
  const read = await env.readBinaryFile(file.path, budget.signal);
  if (read.ok) return read.value;
  recordUnreadable(budget, relativePath, read.error);
  return undefined;
}

/** Finds the folders whose `.gitignore` applies to the whole listing: its root, and its ancestors in the repository. */
export async function findOuterFolders(env: ExecutionEnv, root: string, budget: Budget): Promise<OuterFolders> {
  const paths = pathRulesOf(env);
  const realRoot = ignorePathError(await env.canonicalPath(root, budget.signal));
  if (realRoot === undefined) return { folders: [], dotGit: undefined };
  const folders = withAncestors(realRoot, paths).map((path, levelsUp, all) => {
    const namesUpwards = all.slice(0, levelsUp).map((below) => paths.name(below));
    return { path, namesToRoot: namesUpwards.reverse() };
  });

  const dotGits = await Promise.all(folders.map(({ path }) => env.fileInfo(paths.anchor(path, ".git"), budget.signal)));
  const repositories = dotGits.map(ignorePathError);
  // If a guard denies access to a folder's .git, that folder may be the top of a repository.
  const hidden = dotGits.findLastIndex((dotGit) => !dotGit.ok && dotGit.error.reason === "denied");
  const top = repositories.some(Boolean) ? repositories.findIndex(Boolean) : Math.max(hidden, 0);
  return { folders: folders.slice(0, top + 1).reverse(), dotGit: repositories[top] };
}

/** Reads the `.gitignore` files of the folders from `findOuterFolders`, lowest precedence first. */
export async function readOuterIgnoreFiles(
  env: ExecutionEnv,
  { folders }: OuterFolders,
  budget: Budget,
): Promise<OuterIgnoreFile[]> {
  const files = await Promise.all(
    folders.map(async ({ path, namesToRoot }) => {
      const file = ignorePathError(await env.fileInfo(pathRulesOf(env).anchor(path, ".gitignore"), budget.signal));
      const content =
        file && (await readIgnoreFile(env, file, `${"../".repeat(namesToRoot.length)}.gitignore`, budget));
      return content ? [{ content, namesToRoot }] : [];
    }),
  );
  return files.flat();
}
