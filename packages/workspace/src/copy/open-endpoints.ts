import { type ExecutionEnv, FileError, pathRules, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { hasCode, invalid } from "@execenv/core/internal";
import { archivedMode } from "../archive/entry.ts";
import { type EnclosingRepositories, requireOutsideGit } from "../git/outside-git.ts";
import { createEndpoint, type Endpoint, findTar } from "./endpoint.ts";
import { type ListedEntry, OWNER_ACCESS, toListedEntry } from "./listed-entry.ts";

const paths = pathRules("posix");

interface Source extends Endpoint {
  rootEntry: ListedEntry;
}

export interface Destination extends Endpoint {
  /** Whether this copy created the root folder, which is then empty. */
  isNew: boolean;
  /** Set only if the source is not trusted to update git directories. */
  enclosing?: EnclosingRepositories | undefined;
}

export async function openSource(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<Source> {
  const [tar, { root, rootEntry }] = await Promise.all([findTar(env, signal), findFolder(env, path, signal)]);
  return { ...createEndpoint(env, root, tar), rootEntry };
}

/** Opens the destination, and creates its folder and parents if needed, but only after the source was found. */
export async function openDestination(
  env: ExecutionEnv,
  path: string,
  { openingSource, mayBeInGit }: { openingSource: Promise<Source>; mayBeInGit: boolean },
  signal: AbortSignal,
): Promise<Destination> {
  const checking = mayBeInGit ? undefined : requireOutsideGit(env, path, signal);
  const whenAllowed = Promise.all([openingSource, checking]).then(([source]) => source);
  const [tar, { root, isNew }, enclosing] = await Promise.all([
    findTar(env, signal),
    findOrMakeRoot(env, path, whenAllowed, signal),
    checking,
    whenAllowed,
  ]);
  return { ...createEndpoint(env, root, tar), isNew, enclosing };
}

async function findFolder(env: ExecutionEnv, path: string, signal: AbortSignal) {
  const root = unwrap(await env.canonicalPath(path, signal));
  requirePosix(env);
  const info = unwrap(await env.fileInfo(root, signal));
  if (info.kind !== "directory") {
    const advice = "copyTree copies a folder to a folder; for one file, use readStream and writeStream.";
    throw new FileError("not_directory", `${show(root)} is not a directory. ${advice}`, { path: root });
  }
  return { root, rootEntry: toListedEntry("", info) };
}

async function findOrMakeRoot(env: ExecutionEnv, path: string, openingSource: Promise<Source>, signal: AbortSignal) {
  const existing = await findFolder(env, path, signal).catch((error: unknown) => {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  });
  requirePosix(env);
  const source = await openingSource;
  const needsRealPath = source.env === env || path.split("/").includes("..");
  const realPath = existing?.root ?? (needsRealPath ? await realPathOfMissing(env, path, signal) : undefined);
  const overlapsSource = realPath && (paths.contains(source.root, realPath) || paths.contains(realPath, source.root));
  if (source.env === env && overlapsSource) {
    const copy = `${show(source.root)} to ${show(path)}`;
    throw invalid(`Cannot copy ${copy}: one contains the other. Choose a separate folder.`);
  }
  if (existing) return { root: existing.root, isNew: false };

  unwrap(await env.createDir(path, { abortSignal: signal }));
  const [root] = await Promise.all([
    env.canonicalPath(path, signal).then(unwrap),
    env.setMode(path, archivedMode(source.rootEntry.mode) | OWNER_ACCESS, signal).then(unwrap),
  ]);
  return { root, isNew: true };
}

/** The canonical path that a missing folder will have once it is created. */
async function realPathOfMissing(env: ExecutionEnv, missing: string, signal: AbortSignal): Promise<string> {
  const names: string[] = [];
  for (let path = unwrap(await env.absolutePath(missing, signal)); ; ) {
    // `new/../old` looks missing now, but names an existing folder once `new` has been created.
    if (paths.name(path) === "..") throw invalid(`${show(missing)} has ".." after a missing folder. Leave both out.`);
    names.unshift(paths.name(path));
    path = paths.parent(path);
    const real = await env.canonicalPath(path, signal);
    if (real.ok || real.error.code !== "not_found" || path === "/") return paths.anchor(unwrap(real), names.join("/"));
  }
}

/** Rejects Windows targets, where a valid POSIX name such as `..\x` or `C:x` would escape its folder. */
function requirePosix(env: ExecutionEnv): void {
  if (env.target?.pathStyle !== "win32") return;
  throw new FileError("not_supported", "copyTree needs POSIX paths at both ends. On Windows, use an env in WSL.");
}
