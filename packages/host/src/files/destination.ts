import type { BigIntStats } from "node:fs";
import { lstat, stat } from "node:fs/promises";
import { fileFailure } from "@execenv/core/adapter";
import { createParents } from "./create-folders.ts";
import { EXACT, readLink, realPath, requireRegularFile } from "./info.ts";
import { native, paths } from "./native-path.ts";
import { tolerating } from "./system-errors.ts";

/** More than the kernel follows, so only links that keep changing can use them up. */
const MAX_STEPS = 128;

/** Where a write lands. */
export interface Destination {
  /** Its folder exists. */
  path: string;
  /** The regular file that is there. */
  existing: BigIntStats | undefined;
  /** False if `path` only leads to the file, as a link in /proc does to one that has been removed. */
  isOwnName: boolean;
  /** Set if a link that appears at `path` must not be followed. */
  isPinned?: true;
}

/** Follows final links, dangling ones too, and creates the parents of the place where they end. */
export async function findDestination(start: string, exclusive: boolean): Promise<Destination> {
  let path = start;
  let hasParents = false;
  for (let step = 0; step < MAX_STEPS; step++) {
    await refuseFolderSpelling(path, exclusive);
    const found = await tolerating(lstat(native(path), EXACT), "ENOENT");
    if (found && exclusive) throw fileFailure("already_exists");
    if (found?.isSymbolicLink()) {
      // The kernel follows the link first, so that its own rules on links, such as protected_symlinks, apply.
      const existing = await tolerating(stat(native(path), EXACT), "ENOENT");
      if (existing) return linkedDestination(path, existing);
      path = paths.anchor(await realPath(paths.parent(path)), await readLink(path));
      hasParents = false;
    } else if (found) {
      requireRegularFile(found);
      return { path, existing: found, isOwnName: true };
    } else if (hasParents || (await tolerating(stat(native(paths.parent(path))), "ENOENT"))) {
      return { path, existing: undefined, isOwnName: true };
    } else {
      // Look again afterwards: `missing/../file` may turn out to exist.
      await createParents(path);
      hasParents = true;
    }
  }
  throw fileFailure("symlink_loop");
}

/** Where a write lands that follows no link. `entry` is in a folder that is held open. */
export async function pinnedDestination(entry: string, exclusive: boolean): Promise<Destination> {
  const existing = await tolerating(lstat(native(entry), EXACT), "ENOENT");
  if (existing && exclusive) throw fileFailure("already_exists");
  if (existing?.isSymbolicLink()) throw fileFailure("path_changed");
  if (existing) requireRegularFile(existing);
  return { path: entry, existing, isOwnName: true, isPinned: true };
}

async function linkedDestination(link: string, existing: BigIntStats): Promise<Destination> {
  requireRegularFile(existing);
  const real = await tolerating(realPath(link), "ENOENT", "ENAMETOOLONG", "EACCES");
  const named = real === undefined ? undefined : await tolerating(lstat(native(real), EXACT), "ENOENT");
  if (real === undefined || !named?.isFile()) return { path: link, existing, isOwnName: false };
  // Another writer may have replaced the file since the first look.
  return { path: real, existing: named, isOwnName: true };
}

async function refuseFolderSpelling(path: string, exclusive: boolean): Promise<void> {
  if (!/\/\.{0,2}$/.test(path)) return;
  const found = await tolerating(stat(native(path)), "ENOENT");
  if (found && !found.isDirectory()) throw fileFailure("not_directory");
  throw fileFailure(found && exclusive ? "already_exists" : "is_directory");
}
