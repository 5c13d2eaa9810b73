import { constants } from "node:fs";
import { chmod, lstat, open, rmdir, unlink } from "node:fs/promises";
import { fileFailure } from "@execenv/core/adapter";
import { hasProcfs } from "../procfs.ts";
import { readNames } from "./info.ts";
import { native, paths } from "./native-path.ts";
import { failedWith, tolerating } from "./system-errors.ts";

const FILES_AT_ONCE = 64;

export async function remove(path: string, recursive: boolean): Promise<void> {
  // With its trailing slash, a link would be followed.
  const entry = paths.trim(path);
  if (!(await lstat(native(entry))).isDirectory()) {
    if (entry !== path) throw fileFailure("not_directory");
    return unlink(native(entry));
  }
  return recursive ? removeTree(entry, false) : rmdir(native(entry));
}

/** Removes what an env created, even where a command has made folders read-only or put a link in its place. */
export async function removeOwnFolder(path: string): Promise<void> {
  const found = await tolerating(lstat(native(path)), "ENOENT");
  if (found) await (found.isDirectory() ? removeTree(path, true) : unlink(native(path)));
}

async function removeTree(folder: string, unlock: boolean): Promise<void> {
  try {
    return await rmdir(native(folder));
  } catch (thrown) {
    // Above all EBUSY ends it here: what is mounted on a folder is not that folder's content.
    if (!failedWith(thrown, "ENOTEMPTY", "EEXIST", "EACCES", "EPERM")) throw thrown;
  }
  if (unlock && ((await lstat(native(folder))).mode & 0o700) !== 0o700) {
    await tolerating(chmod(native(folder), 0o700), "EPERM");
  }
  const handle = await open(native(folder), constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    // Through the descriptor, no depth is too long for a path, and a link swapped in above leads nowhere.
    await removeContent(hasProcfs() ? `/proc/self/fd/${handle.fd}` : folder, unlock);
  } finally {
    await handle.close();
  }
  await rmdir(native(folder));
}

/** Removes all that it can, and then throws the first failure. */
async function removeContent(folder: string, unlock: boolean): Promise<void> {
  const pending = (await readNames(folder)).map((name) => paths.anchor(folder, name));
  const subfolders: string[] = [];
  const failures: unknown[] = [];
  const attempt = (removal: Promise<void>): Promise<unknown> =>
    tolerating(removal, "ENOENT").catch((thrown: unknown) => failures.push(thrown));
  const unlinkUnlessFolder = (path: string): Promise<void> =>
    unlink(native(path)).catch(async (thrown: unknown) => {
      if (!(await lstat(native(path))).isDirectory()) throw thrown;
      subfolders.push(path);
    });

  while (pending.length > 0) {
    await Promise.all(pending.splice(-FILES_AT_ONCE).map((path) => attempt(unlinkUnlessFolder(path))));
  }
  for (const subfolder of subfolders) await attempt(removeTree(subfolder, unlock));
  if (failures.length > 0) throw failures[0];
}
