import type { BigIntStats } from "node:fs";
import { lstat, readdir, readlink, realpath } from "node:fs/promises";
import type { FileInfo } from "@execenv/core";
import { decodeName, fileFailure } from "@execenv/core/adapter";
import { native, paths } from "./native-path.ts";
import { failedWith } from "./system-errors.ts";

/** Without it, Node rounds inode numbers, and rounds a time just short of a millisecond up. */
export const EXACT = { bigint: true } as const;

export function toFileInfo(path: string, stats: BigIntStats, name: string = paths.name(path)): FileInfo {
  const { size, mtimeMs, mode } = stats;
  return { name, path, kind: kindOf(stats), size: Number(size), mtimeMs: Number(mtimeMs), mode: modeOf(mode) };
}

export function modeOf(typeAndMode: bigint): number {
  return Number(typeAndMode) & 0o7777;
}

export async function describe(path: string): Promise<FileInfo> {
  return toFileInfo(path, await lstat(native(path), EXACT));
}

export async function readNames(folder: string): Promise<string[]> {
  return (await readdir(native(folder), "buffer")).map(decodeName);
}

export async function readLink(path: string): Promise<string> {
  return decodeName(await readlink(native(path), "buffer"));
}

/** The same for a path that a user takes for a link. */
export function linkTarget(path: string): Promise<string> {
  return readLink(path).catch((thrown: unknown) => {
    throw failedWith(thrown, "EINVAL") ? fileFailure("invalid", "it is not a link") : thrown;
  });
}

/** The C library's `realpath`. The one in `node:fs` that takes a callback folds `..` first. */
export async function realPath(path: string): Promise<string> {
  return decodeName(await realpath(native(path), "buffer"));
}

export function isSameFile(left: BigIntStats, right: BigIntStats | undefined): boolean {
  return left.dev === right?.dev && left.ino === right.ino;
}

export function requireRegularFile(stats: BigIntStats): void {
  if (!stats.isFile()) throw fileFailure(stats.isDirectory() ? "is_directory" : "not_regular_file");
}

function kindOf(stats: BigIntStats): FileInfo["kind"] {
  if (stats.isFile()) return "file";
  if (stats.isDirectory()) return "directory";
  return stats.isSymbolicLink() ? "symlink" : "other";
}
