import type { BigIntStats } from "node:fs";
import { lstat, stat } from "node:fs/promises";
import { fileFailure } from "@execenv/core/adapter";
import { createParents } from "./create-folders.ts";
import { fsPath, paths } from "./fs-path.ts";
import { BIGINT_STATS, readLink, realPath, requireRegularFile } from "./info.ts";
import { ignoreErrors } from "./system-errors.ts";

/** Above the kernel's own limit on symbolic links, so only reached if links keep changing during the lookup. */
const MAX_LOOKUPS = 128;

/** The file that a write creates or replaces. */
export interface Destination {
  /** The file's path. Its parent folder exists. */
  path: string;
  /** The status of the regular file at `path`, if there is one. */
  existing: BigIntStats | undefined;
  /** False if `path` is a link to a file that has no usable path, such as a /proc link to a deleted file. */
  canBeReplaced: boolean;
  /** Set if the write must not follow a symbolic link that appears at `path` later. */
  isPinned?: true;
}

/** Follows symbolic links at the end of the path, even dangling ones, and creates the final target's parent folders. */
export async function findDestination(start: string, exclusive: boolean): Promise<Destination> {
  let path = start;
  let hasParents = false;
  for (let step = 0; step < MAX_LOOKUPS; step++) {
    await rejectDirectoryPath(path, exclusive);
    const found = await ignoreErrors(lstat(fsPath(path), BIGINT_STATS), "ENOENT");
    if (found && exclusive) throw fileFailure("already_exists");
    if (found?.isSymbolicLink()) {
      // Let the kernel follow the link first, so that its restrictions, such as protected_symlinks, apply.
      const existing = await ignoreErrors(stat(fsPath(path), BIGINT_STATS), "ENOENT");
      if (existing) return linkedDestination(path, existing);
      path = paths.anchor(await realPath(paths.parent(path)), await readLink(path));
      hasParents = false;
    } else if (found) {
      requireRegularFile(found);
      return { path, existing: found, canBeReplaced: true };
    } else if (hasParents || (await ignoreErrors(stat(fsPath(paths.parent(path))), "ENOENT"))) {
      return { path, existing: undefined, canBeReplaced: true };
    } else {
      // Then check the path again: `missing/../file` may exist once `missing` has been created.
      await createParents(path);
      hasParents = true;
    }
  }
  throw fileFailure("symlink_loop");
}

/** `findDestination` for a write that must not follow symbolic links. `entry` is a path from `withPinnedParent`. */
export async function pinnedDestination(entry: string, exclusive: boolean): Promise<Destination> {
  const existing = await ignoreErrors(lstat(fsPath(entry), BIGINT_STATS), "ENOENT");
  if (existing && exclusive) throw fileFailure("already_exists");
  if (existing?.isSymbolicLink()) throw fileFailure("path_changed");
  if (existing) requireRegularFile(existing);
  return { path: entry, existing, canBeReplaced: true, isPinned: true };
}

async function linkedDestination(link: string, existing: BigIntStats): Promise<Destination> {
  requireRegularFile(existing);
  const real = await ignoreErrors(realPath(link), "ENOENT", "ENAMETOOLONG", "EACCES");
  const named = real === undefined ? undefined : await ignoreErrors(lstat(fsPath(real), BIGINT_STATS), "ENOENT");
  if (real === undefined || !named?.isFile()) return { path: link, existing, canBeReplaced: false };
  // Use the newer status: another writer may have replaced the file since the caller's `stat`.
  return { path: real, existing: named, canBeReplaced: true };
}

/** Throws if the path ends in "/", "/." or "/..", and so can only name a directory. */
async function rejectDirectoryPath(path: string, exclusive: boolean): Promise<void> {
  if (!/\/\.{0,2}$/.test(path)) return;
  const found = await ignoreErrors(stat(fsPath(path)), "ENOENT");
  if (found && !found.isDirectory()) throw fileFailure("not_directory");
  throw fileFailure(found && exclusive ? "already_exists" : "is_directory");
}
