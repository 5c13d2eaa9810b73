import { lstatSync, readdirSync, renameSync, rmSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "@execenv/core/adapter";
import { type Call, pathOf } from "./call.ts";
import { RpcError } from "./connect.ts";
import type { Disk } from "./disk.ts";
import { nameLookup } from "./users.ts";

export function stat(call: Call, request: { path?: string }): object {
  const path = pathOf(call, request.path);
  return { entry: orNotFound(`file not found: lstat ${path}`, () => describer(call.envd.disk)(path)) };
}

export function listDir(call: Call, request: { path?: string; depth?: number }): object {
  const { disk } = call.envd;
  const path = pathOf(call, request.path);
  const stats = disk.stat(path);
  if (stats === undefined) throw notFound(`path not found: lstat ${path}`);
  if (!stats.isDirectory()) throw new RpcError("invalid_argument", `path is not a directory: ${path}`);
  const describe = describer(disk);
  function walk(folder: string, depth: number): object[] {
    const entries = readdirSync(disk.target(folder), { withFileTypes: true });
    return entries
      .sort((left, right) => (left.name < right.name ? -1 : 1))
      .flatMap((entry) => {
        const child = join(folder, entry.name);
        return [describe(child), ...(depth > 1 && entry.isDirectory() ? walk(child, depth - 1) : [])];
      });
  }
  return { entries: walk(path, request.depth ?? 1) };
}

export function makeDir(call: Call, request: { path?: string }): object {
  const { disk } = call.envd;
  const path = pathOf(call, request.path);
  const stats = disk.stat(path);
  if (stats?.isDirectory()) throw new RpcError("already_exists", `directory already exists: ${path}`);
  if (stats) throw new RpcError("invalid_argument", `path already exists but it is not a directory: ${path}`);
  disk.makeFolders(path, call.user());
  return { entry: describer(disk)(path) };
}

export function move(call: Call, request: { source?: string; destination?: string }): object {
  const { disk } = call.envd;
  const [source, destination] = [pathOf(call, request.source), pathOf(call, request.destination)];
  disk.makeFolders(dirname(destination), call.user());
  orNotFound(`source file not found: rename ${source}`, () => renameSync(disk.entry(source), disk.entry(destination)));
  return { entry: describer(disk)(destination) };
}

/** Removes a path recursively. A missing path is not an error. */
export function remove(call: Call, request: { path?: string }): object {
  const { disk } = call.envd;
  const path = pathOf(call, request.path);
  if (disk.stat(dirname(path)) !== undefined) rmSync(disk.entry(path), { recursive: true, force: true });
  return {};
}

function notFound(what: string): RpcError {
  return new RpcError("not_found", `${what}: no such file or directory`);
}

function orNotFound<T>(what: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw errorCode(error) === "ENOENT" ? notFound(what) : error;
  }
}

/** Makes a function that describes an entry. A link gets its target's type and mode, but its own size and time. */
function describer(disk: Disk): (path: string) => object {
  const [userName, groupName] = [nameLookup(disk, "passwd"), nameLookup(disk, "group")];
  return (path) => {
    const own = lstatSync(disk.entry(path));
    const { stats, symlinkTarget } = own.isSymbolicLink() ? follow(disk, path) : { stats: own };
    return {
      name: basename(path),
      type: stats?.isDirectory() ? "FILE_TYPE_DIRECTORY" : stats?.isFile() ? "FILE_TYPE_FILE" : undefined,
      path,
      size: String(own.size),
      mode: stats && stats.mode & 0o777,
      permissions: permissionsOf(own),
      owner: userName(own.uid),
      group: groupName(own.gid),
      modifiedTime: own.mtime.toISOString(),
      symlinkTarget,
    };
  };
}

function follow(disk: Disk, path: string): { stats?: Stats; symlinkTarget?: string } {
  try {
    return { stats: lstatSync(disk.target(path)), symlinkTarget: disk.realPath(path) };
  } catch {
    return { symlinkTarget: path };
  }
}

function permissionsOf(stats: Stats): string {
  const kind = stats.isDirectory() ? "d" : stats.isSymbolicLink() ? "L" : stats.isFIFO() ? "p" : "-";
  return kind + "rwxrwxrwx".replace(/./g, (letter, at: number) => (stats.mode & (0o400 >> at) ? letter : "-"));
}
