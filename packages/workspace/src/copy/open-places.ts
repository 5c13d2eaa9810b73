import { type ExecutionEnv, FileError, pathRules, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { keptMode } from "../archive/entry.ts";
import { requireOutsideGit, type Surroundings } from "../git/surroundings.ts";
import { invalid } from "../job.ts";
import { type Listed, listedAs, OWNER_ACCESS } from "./listed.ts";
import { findTar, type Place, placeAt } from "./place.ts";

const paths = pathRules("posix");

interface Source extends Place {
  rootEntry: Listed;
}

export interface Destination extends Place {
  /** Whether this copy made the root, which is then empty. */
  isNew: boolean;
  /** Only looked at for a source that is not trusted with git directories. */
  surroundings?: Surroundings | undefined;
}

export async function openSource(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<Source> {
  const [tar, { root, rootEntry }] = await Promise.all([findTar(env, signal), findFolder(env, path, signal)]);
  return { ...placeAt(env, root, tar), rootEntry };
}

/** Creates the root, with its parents, if it is missing. That is only done once the source is known to be there. */
export async function openDestination(
  env: ExecutionEnv,
  path: string,
  { opening, mayBeInGit }: { opening: Promise<Source>; mayBeInGit: boolean },
  signal: AbortSignal,
): Promise<Destination> {
  const checking = mayBeInGit ? undefined : requireOutsideGit(env, path, signal);
  const whenAllowed = Promise.all([opening, checking]).then(([source]) => source);
  const [tar, { root, isNew }, surroundings] = await Promise.all([
    findTar(env, signal),
    findOrMakeRoot(env, path, whenAllowed, signal),
    checking,
    whenAllowed,
  ]);
  return { ...placeAt(env, root, tar), isNew, surroundings };
}

async function findFolder(env: ExecutionEnv, path: string, signal: AbortSignal) {
  const root = unwrap(await env.canonicalPath(path, signal));
  requirePosix(env);
  const info = unwrap(await env.fileInfo(root, signal));
  if (info.kind !== "directory") throw notFolder(root);
  return { root, rootEntry: listedAs("", info) };
}

async function findOrMakeRoot(env: ExecutionEnv, path: string, opening: Promise<Source>, signal: AbortSignal) {
  const existing = await findFolder(env, path, signal).catch((error: unknown) => {
    if (error instanceof FileError && error.code === "not_found") return undefined;
    throw error;
  });
  requirePosix(env);
  const source = await opening;
  const mustLocate = source.env === env || path.split("/").includes("..");
  const landing = existing?.root ?? (mustLocate ? await locateMissing(env, path, signal) : undefined);
  if (source.env === env && landing && (paths.contains(source.root, landing) || paths.contains(landing, source.root))) {
    throw invalid(`Cannot copy ${show(source.root)} to ${show(path)}: one holds the other. Choose a folder apart.`);
  }
  if (existing) return { root: existing.root, isNew: false };

  unwrap(await env.createDir(path, { abortSignal: signal }));
  const [root] = await Promise.all([
    env.canonicalPath(path, signal).then(unwrap),
    env.setMode(path, keptMode(source.rootEntry.mode) | OWNER_ACCESS, signal).then(unwrap),
  ]);
  return { root, isNew: true };
}

/** The real path that a missing folder will have. */
async function locateMissing(env: ExecutionEnv, missing: string, signal: AbortSignal): Promise<string> {
  const names: string[] = [];
  for (let path = unwrap(await env.absolutePath(missing, signal)); ; ) {
    // Once its parents were made, `new/../old` would name a folder that is not new at all.
    if (paths.name(path) === "..") throw invalid(`${show(missing)} has ".." after a missing folder. Leave both out.`);
    names.unshift(paths.name(path));
    path = paths.parent(path);
    const real = await env.canonicalPath(path, signal);
    if (real.ok || real.error.code !== "not_found" || path === "/") return paths.anchor(unwrap(real), names.join("/"));
  }
}

/** On Windows, a name that is harmless elsewhere (`..\x`, `C:x`) leaves its folder. */
function requirePosix(env: ExecutionEnv): void {
  if (env.target?.pathStyle !== "win32") return;
  throw new FileError("not_supported", "copyTree needs POSIX paths at both ends. On Windows, use an env in WSL.");
}

function notFolder(path: string): FileError {
  const message = `${show(path)} is not a folder. copyTree copies a folder to a folder; for one file, use readStream and writeStream.`;
  return new FileError("not_directory", message, { path });
}
