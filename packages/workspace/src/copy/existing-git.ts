import { parentOf } from "../archive/name-checker.ts";
import { isGitName, loosePath } from "../git/names.ts";
import { GIT_DIRECTORY_SHAPES, placesBehind } from "../git/surroundings.ts";
import { ifAnswered } from "../tree/failures.ts";
import type { Listed } from "./listed.ts";
import type { Destination } from "./open-places.ts";
import { eachOverlapped } from "./overlap.ts";
import { pathIn } from "./place.ts";

interface Ends {
  source: readonly Listed[];
  to: Destination;
  present: ReadonlyMap<string, Listed>;
}

const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

/** The source's entries that would land in a git directory of the destination, by the path of the topmost of them. */
export async function findInExistingGit(ends: Ends, signal: AbortSignal): Promise<Map<string, Listed[]>> {
  const groups = new Map<string, Listed[]>();
  const taken = await findGitPlaces(ends, signal);
  if (taken.size === 0) return groups;
  const groupOf = new Map<string, Listed[]>();
  for (const entry of ends.source) {
    let group = groupOf.get(parentOf(entry.path));
    if (!group && taken.has(loosePath(entry.path))) groups.set(entry.path, (group = []));
    if (!group) continue;
    group.push(entry);
    groupOf.set(entry.path, group);
  }
  return groups;
}

/** The loose form of each relative path at which the destination has a git directory, or leads to one. */
async function findGitPlaces(ends: Ends, signal: AbortSignal): Promise<Set<string>> {
  const { source, to, present } = ends;
  const { surroundings } = to;
  const places = new Set<string>();
  const workTrees = new Set<string>();
  const pointers: string[] = [];
  for (const { path, kind } of present.values()) {
    const [folder, name] = [parentOf(path), nameOf(path)];
    if (name === "HEAD" && folder !== "") {
      const isGitDirectory = GIT_DIRECTORY_SHAPES.some((all) => all.every((one) => present.has(`${folder}/${one}`)));
      if (isGitDirectory) places.add(loosePath(folder));
    } else if (loosePath(name) === ".GIT") {
      places.add(loosePath(path));
      workTrees.add(loosePath(folder));
      if (kind !== "directory") pointers.push(pathIn(to, path));
    }
  }

  const start = loosePath(to.root === "/" ? "/" : `${to.root}/`);
  const addAbsolute = (place: string): void => {
    if (loosePath(place).startsWith(start)) places.add(loosePath(place).slice(start.length));
  };
  surroundings?.pointedAt.forEach(addAbsolute);
  await eachOverlapped(pointers, async (pointer) => (await placesBehind(to.env, pointer, signal)).forEach(addAbsolute));
  if (present.size === 0) return places;

  /** A new `.git` there would take the folder over from the destination's repository, with settings of its own. */
  const isFolderOfWorkTree = (folder: string): boolean => {
    if (!surroundings || (folder !== "" && present.get(folder)?.kind !== "directory")) return false;
    for (let above = folder; above !== ""; above = parentOf(above)) if (workTrees.has(loosePath(above))) return true;
    return surroundings.isInWorkTree;
  };
  const unsure = source.filter(({ path }) => isGitName(nameOf(path)) && !places.has(loosePath(path)));
  await eachOverlapped(unsure, async ({ path }) => {
    const folder = parentOf(path);
    // Only the file system knows all of its spellings, such as a folder's short name on Windows.
    const exists = async () => ifAnswered(await to.files.fileInfo(pathIn(to, path), signal)) !== undefined;
    if (workTrees.has(loosePath(folder)) || isFolderOfWorkTree(folder) || (await exists())) places.add(loosePath(path));
  });
  return places;
}
