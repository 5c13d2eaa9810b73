import type { BigIntStats } from "node:fs";
import { lstat, readdir, readlink, realpath } from "node:fs/promises";
import type { FileInfo } from "@execenv/core";
import { decodeName, fileFailure } from "@execenv/core/adapter";
import { fsPath, paths } from "./fs-path.ts";
import { failedWith } from "./system-errors.ts";

/** Options for `stat`. Without `bigint`, Node rounds large inode numbers, and can round a time up to the next ms. */
export const BIGINT_STATS = { bigint: true } as const;

export function toFileInfo(path: string, stats: BigIntStats, name: string = paths.name(path)): FileInfo {
  const { size, mtimeMs, mode } = stats;
  return { name, path, kind: kindOf(stats), size: Number(size), mtimeMs: Number(mtimeMs), mode: modeOf(mode) };
}

export function modeOf(typeAndMode: bigint): number {
  return Number(typeAndMode) & 0o7777;
}

export async function statEntry(path: string): Promise<FileInfo> {
  return toFileInfo(path, await lstat(fsPath(path), BIGINT_STATS));
}

export async function readNames(folder: string): Promise<string[]> {
  return (await readdir(fsPath(folder), "buffer")).map(decodeName);
}

export async function readLink(path: string): Promise<string> {
  return decodeName(await readlink(fsPath(path), "buffer"));
}

/** `readLink` for a path from the user: it fails with `invalid` if the path is not a symbolic link. */
export function readUserLink(path: string): Promise<string> {
  return readLink(path).catch((thrown: unknown) => {
    throw failedWith(thrown, "EINVAL") ? fileFailure("invalid", "it is not a link") : thrown;
  });
}

/** Calls the C library's `realpath`. Node's callback version is wrong here: it removes `..` before resolving links. */
export async function realPath(path: string): Promise<string> {
  return decodeName(await realpath(fsPath(path), "buffer"));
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
