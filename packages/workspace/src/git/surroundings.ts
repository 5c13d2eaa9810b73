import { type Abortable, type ExecutionEnv, FileError, type FileResult, ok, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { runJob } from "../job.ts";
import { ifAnswered } from "../tree/failures.ts";
import { followPath, pathRulesOf, withParents } from "./follow-path.ts";
import { isGitName, loosePath } from "./names.ts";
import { readGitFile } from "./read-file.ts";

/** The code of what a copy leaves alone or refuses, since it is part of a git directory at the destination. */
export const EXISTING_GIT = "existing_git";

/** What the folders at and above a path say about repositories. */
export interface Surroundings {
  isInWorkTree: boolean;
  /** The absolute paths that their `.git` files and links lead to or through. */
  pointedAt: string[];
}

/** The entries by which git knows a git directory, whatever its name: a repository's, or a linked worktree's. */
export const GIT_DIRECTORY_SHAPES: readonly (readonly string[])[] = [
  ["HEAD", "objects", "refs"],
  ["HEAD", "commondir"],
];

/** Fails with `existing_git` if a write to `path` would land in a git directory that exists. */
export async function checkOutsideGit(env: ExecutionEnv, path: string, options?: Abortable): FileResult<void> {
  const job = { name: "checkOutsideGit", options, rules: {} };
  const result = await runJob(job, ({ signal }) => requireOutsideGit(env, path, signal));
  return result.ok ? ok(undefined) : result;
}

/** Throws what {@link checkOutsideGit} answers. */
export async function requireOutsideGit(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<Surroundings> {
  const absolute = unwrap(await env.absolutePath(path, signal));
  const paths = pathRulesOf(env);
  const { landing, links } = await followPath(env, absolute, signal);
  const infoOf = async (place: string) => ifAnswered(await env.fileInfo(place, signal));
  const refuse = (gitDirectory: string): never => {
    const cause = `it is part of the git directory ${show(gitDirectory)}, and a copy from elsewhere could replace commits or add hooks`;
    throw new FileError(EXISTING_GIT, `Cannot copy to ${show(path)}: ${cause}. Copy to a new folder.`, { path });
  };

  const refuseByName = async (place: string): Promise<void> => {
    if (isGitName(paths.name(place)) && (await infoOf(place))) refuse(place);
  };
  const refuseByShape = async (folder: string): Promise<void> => {
    if (!(await infoOf(paths.anchor(folder, "HEAD")))) return;
    for (const shape of GIT_DIRECTORY_SHAPES) {
      if ((await Promise.all(shape.map((name) => infoOf(paths.anchor(folder, name))))).every(Boolean)) refuse(folder);
    }
  };
  const folders = withParents(landing, paths);
  const [markers] = await Promise.all([
    Promise.all(folders.map((folder) => infoOf(paths.anchor(folder, ".git")))),
    ...folders.map(refuseByShape),
    ...[...folders, ...links.flatMap((link) => withParents(link, paths))].map(refuseByName),
  ]);

  const pointers = markers.flatMap((marker) => (marker && marker.kind !== "directory" ? [marker.path] : []));
  const pointedAt = (await Promise.all(pointers.map((pointer) => placesBehind(env, pointer, signal)))).flat();
  const passed = new Set([...folders, ...links].map(loosePath));
  for (const place of pointedAt) if (passed.has(loosePath(place))) refuse(place);
  return { isInWorkTree: markers.some(Boolean), pointedAt };
}

/** The git directory that a `.git` file or link names, and each place at which a copy could lead that name elsewhere. */
export async function placesBehind(env: ExecutionEnv, pointer: string, signal: AbortSignal): Promise<string[]> {
  const paths = pathRulesOf(env);
  const named = await readGitFile(env, pointer, signal);
  const starts = named === undefined ? [pointer] : [pointer, paths.anchor(paths.parent(pointer), named)];
  const routes = await Promise.all(starts.map((start) => followPath(env, start, signal)));
  return routes.flatMap(({ landing, links, missing }) => [landing, ...links, missing ?? landing]);
}
