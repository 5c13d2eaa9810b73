import { type Abortable, type ExecutionEnv, FileError, type FileResult, ok, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { pathRulesOf, withAncestors } from "@execenv/core/internal";
import { runOperation } from "../operation.ts";
import { ignorePathError } from "../tree/path-errors.ts";
import { followPath } from "./follow-path.ts";
import { foldPath, isGitName } from "./names.ts";
import { readGitFile } from "./read-file.ts";

/** The error code for a path that a copy does not write, because it is in a git directory at the destination. */
export const EXISTING_GIT = "existing_git";

/** Describes the repositories that contain a path. */
export interface EnclosingRepositories {
  isInWorkTree: boolean;
  /** The absolute paths that the `.git` files and links in its ancestor folders point to or pass through. */
  pointerPaths: string[];
}

/** A folder that has all the names in one list is a git directory (of a repository, or of a linked worktree). */
export const GIT_DIRECTORY_CONTENTS: readonly (readonly string[])[] = [
  ["HEAD", "objects", "refs"],
  ["HEAD", "commondir"],
];

/** Fails with `existing_git` if `path` resolves to somewhere inside an existing git directory. */
export async function checkOutsideGit(env: ExecutionEnv, path: string, options?: Abortable): FileResult<void> {
  const result = await runOperation("checkOutsideGit", options, {}, ({ signal }) =>
    requireOutsideGit(env, path, signal),
  );
  return result.ok ? ok(undefined) : result;
}

/** Like {@link checkOutsideGit}, but throws the error, and returns the repositories around the path. */
export async function requireOutsideGit(
  env: ExecutionEnv,
  path: string,
  signal: AbortSignal,
): Promise<EnclosingRepositories> {
  const absolute = unwrap(await env.absolutePath(path, signal));
  const paths = pathRulesOf(env);
  const { resolved, links } = await followPath(env, absolute, signal);
  const infoOf = async (candidate: string) => ignorePathError(await env.fileInfo(candidate, signal));
  const refuse = (gitDirectory: string): never => {
    const cause = `it is part of the git directory ${show(gitDirectory)}, and a copy from elsewhere could replace commits or add hooks`;
    throw new FileError(EXISTING_GIT, `Cannot copy to ${show(path)}: ${cause}. Copy to a new folder.`, { path });
  };

  const refuseByName = async (candidate: string): Promise<void> => {
    if (isGitName(paths.name(candidate)) && (await infoOf(candidate))) refuse(candidate);
  };
  const refuseByContents = async (folder: string): Promise<void> => {
    if (!(await infoOf(paths.anchor(folder, "HEAD")))) return;
    for (const names of GIT_DIRECTORY_CONTENTS) {
      if ((await Promise.all(names.map((name) => infoOf(paths.anchor(folder, name))))).every(Boolean)) refuse(folder);
    }
  };
  const folders = withAncestors(resolved, paths);
  const [dotGits] = await Promise.all([
    Promise.all(folders.map((folder) => infoOf(paths.anchor(folder, ".git")))),
    ...folders.map(refuseByContents),
    ...[...folders, ...links.flatMap((link) => withAncestors(link, paths))].map(refuseByName),
  ]);

  const pointers = dotGits.flatMap((dotGit) => (dotGit && dotGit.kind !== "directory" ? [dotGit.path] : []));
  const pointerPaths = (await Promise.all(pointers.map((pointer) => gitPointerPaths(env, pointer, signal)))).flat();
  const traversed = new Set([...folders, ...links].map(foldPath));
  for (const candidate of pointerPaths) if (traversed.has(foldPath(candidate))) refuse(candidate);
  return { isInWorkTree: dotGits.some(Boolean), pointerPaths };
}

/**
 * Resolves a `.git` file or link. Returns the git directory, and each link or missing folder on the way to it, since a
 * copy that wrote one of those could redirect the repository.
 */
export async function gitPointerPaths(env: ExecutionEnv, pointer: string, signal: AbortSignal): Promise<string[]> {
  const paths = pathRulesOf(env);
  const named = await readGitFile(env, pointer, signal);
  const starts = named === undefined ? [pointer] : [pointer, paths.anchor(paths.parent(pointer), named)];
  const routes = await Promise.all(starts.map((start) => followPath(env, start, signal)));
  return routes.flatMap(({ resolved, links, missing }) => [resolved, ...links, missing ?? resolved]);
}
