import { nameOf, parentOf } from "../archive/name-checker.ts";
import { foldPath, isGitName } from "../git/names.ts";
import { GIT_DIRECTORY_CONTENTS, gitPointerPaths } from "../git/outside-git.ts";
import { ignorePathError } from "../tree/path-errors.ts";
import { forEachConcurrently } from "./concurrency.ts";
import type { CopyContext } from "./copy-context.ts";
import { absolutePathOf } from "./endpoint.ts";
import type { ListedEntry } from "./listed-entry.ts";

/** Finds the source entries that would be written into an existing git directory, grouped by that directory's path. */
export async function findInExistingGit(
  context: CopyContext,
  source: ListedEntry[],
): Promise<Map<string, ListedEntry[]>> {
  const groups = new Map<string, ListedEntry[]>();
  const gitPaths = await findGitPaths(context, source);
  if (gitPaths.size === 0) return groups;
  const groupOf = new Map<string, ListedEntry[]>();
  for (const entry of source) {
    let group = groupOf.get(parentOf(entry.path));
    if (!group && gitPaths.has(foldPath(entry.path))) groups.set(entry.path, (group = []));
    if (!group) continue;
    group.push(entry);
    groupOf.set(entry.path, group);
  }
  return groups;
}

/** The relative paths, normalized by `foldPath`, at which the destination has a git directory or a pointer to one. */
async function findGitPaths({ to, existing, signal }: CopyContext, source: ListedEntry[]): Promise<Set<string>> {
  const { enclosing } = to;
  const gitPaths = new Set<string>();
  const workTrees = new Set<string>();
  const pointers: string[] = [];
  for (const { path, kind } of existing.values()) {
    const [folder, name] = [parentOf(path), nameOf(path)];
    if (name === "HEAD" && folder !== "") {
      const isGitDirectory = GIT_DIRECTORY_CONTENTS.some((names) =>
        names.every((name) => existing.has(`${folder}/${name}`)),
      );
      if (isGitDirectory) gitPaths.add(foldPath(folder));
    } else if (foldPath(name) === ".GIT") {
      gitPaths.add(foldPath(path));
      workTrees.add(foldPath(folder));
      if (kind !== "directory") pointers.push(absolutePathOf(to, path));
    }
  }

  const start = foldPath(to.root === "/" ? "/" : `${to.root}/`);
  const addAbsolute = (absolute: string): void => {
    if (foldPath(absolute).startsWith(start)) gitPaths.add(foldPath(absolute).slice(start.length));
  };
  enclosing?.pointerPaths.forEach(addAbsolute);
  await forEachConcurrently(pointers, async (pointer) =>
    (await gitPointerPaths(to.env, pointer, signal)).forEach(addAbsolute),
  );
  if (existing.size === 0) return gitPaths;

  /** Whether a folder exists in a destination work tree. A new `.git` in it would override that repository's config. */
  const isFolderOfWorkTree = (folder: string): boolean => {
    if (!enclosing || (folder !== "" && existing.get(folder)?.kind !== "directory")) return false;
    for (let above = folder; above !== ""; above = parentOf(above)) if (workTrees.has(foldPath(above))) return true;
    return enclosing.isInWorkTree;
  };
  const possibleDotGits = source.filter(({ path }) => isGitName(nameOf(path)) && !gitPaths.has(foldPath(path)));
  await forEachConcurrently(possibleDotGits, async ({ path }) => {
    const folder = parentOf(path);
    // Ask the file system too: it may know other names for the path, such as a short name on Windows.
    const exists = async () => ignorePathError(await to.files.fileInfo(absolutePathOf(to, path), signal)) !== undefined;
    if (workTrees.has(foldPath(folder)) || isFolderOfWorkTree(folder) || (await exists())) gitPaths.add(foldPath(path));
  });
  return gitPaths;
}
