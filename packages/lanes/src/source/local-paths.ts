import { realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import type { Config, Lane } from "../config/read.ts";
import { shapesOf } from "../config/values.ts";

/** The paths that the client reads or runs because of a configuration: the file itself, adapters, programs, keys and settings. */
export function pathsRead({ root, lanes }: Config): string[] {
  const named = [...lanes.values()].flatMap((lane) => [lane.type.modulePath, ...localPathOptions(lane)]);
  return absolutePaths([root.origin.file?.path, ...named]);
}

/** The sources of a configuration's bind mounts, and its snapshot folders. */
export function mountAndStorePaths({ lanes }: Config): string[] {
  const named = [...lanes.values()].flatMap(({ type, options, snapshots }) => [
    snapshots?.store,
    ...(type.declaration.bindMounts?.(options).map(({ source }) => source) ?? []),
  ]);
  return absolutePaths(named);
}

/** The real paths of the files that decide where and how commands run when the configuration is next loaded. */
export function settingsFiles(config: Config): string[] {
  return config.root.origin.file ? pathsRead(config).map(realLocation).filter(isRegularFile) : [];
}

/** Like `realpath`, but the path need not exist. */
export function realLocation(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    const parent = dirname(path);
    return parent === path ? path : join(realLocation(parent), basename(path));
  }
}

/** The components of `path` below `folder`: none if the two are equal, and `undefined` if `path` is outside `folder`. */
export function namesBelow(folder: string, path: string): string[] | undefined {
  const below = relative(folder, path);
  const names = below.split(sep).filter(Boolean);
  return isAbsolute(below) || names[0] === ".." ? undefined : names;
}

function localPathOptions({ type, options }: Lane): unknown[] {
  return Object.entries(type.declaration.options ?? {}).flatMap(([name, rule]): unknown[] => {
    const shapes = shapesOf(rule).flatMap((shape) => (shape.kind === "list" ? shapesOf(shape.item) : shape));
    const [kinds, given] = [shapes.map(({ kind }) => kind), [options[name]].flat()];
    if (kinds.includes("argv")) return given.slice(0, 1);
    return kinds.includes("localPath") ? given : [];
  });
}

function absolutePaths(values: readonly unknown[]): string[] {
  return [...new Set(values)].filter((value): value is string => typeof value === "string" && isAbsolute(value));
}

export function isRegularFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
