import { realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import type { Config, Lane } from "../config/read.ts";

/** What the client reads or runs because of a configuration: the file itself, adapters, programs, keys and settings. */
export function pathsRead({ root, lanes }: Config): string[] {
  const named = [...lanes.values()].flatMap((lane) => [lane.type.modulePath, ...localPathOptions(lane)]);
  return absolutePaths([root.origin.file?.path, ...named]);
}

/** The sources of a configuration's mounts, and its folders of snapshots. */
export function pathsShared({ lanes }: Config): string[] {
  const named = [...lanes.values()].flatMap(({ type, options, snapshots }) => [
    snapshots?.store,
    ...(type.schema.bindMounts?.(options).map(({ source }) => source) ?? []),
  ]);
  return absolutePaths(named);
}

/** The files whose content decides where and how the next start runs commands. Their paths have no links. */
export function settingsFiles(config: Config): string[] {
  return config.root.origin.file ? pathsRead(config).map(realLocation).filter(isRegularFile) : [];
}

/**
 * Where a path leads once its links are followed. It need not exist.
 *
 * @internal
 */
export function realLocation(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    const parent = dirname(path);
    return parent === path ? path : join(realLocation(parent), basename(path));
  }
}

/**
 * The names that lead from `folder` down to `path`: none if they are the same, and `undefined` if `path` is elsewhere.
 *
 * @internal
 */
export function namesBelow(folder: string, path: string): string[] | undefined {
  const way = relative(folder, path);
  const names = way.split(sep).filter(Boolean);
  return isAbsolute(way) || names[0] === ".." ? undefined : names;
}

function localPathOptions({ type, options }: Lane): unknown[] {
  return Object.entries(type.schema.options ?? {}).flatMap(([name, kind]): unknown[] => {
    const [kinds, given] = [[kind].flat(), [options[name]].flat()];
    if (kinds.includes("argv")) return given.slice(0, 1);
    return kinds.includes("localPath") || kinds.includes("localPaths") ? given : [];
  });
}

function absolutePaths(values: readonly unknown[]): string[] {
  return [...new Set(values)].filter((value): value is string => typeof value === "string" && isAbsolute(value));
}

/** @internal */
export function isRegularFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
