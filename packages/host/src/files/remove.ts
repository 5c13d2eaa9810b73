import { constants } from "node:fs";
import { chmod, lstat, open, rmdir, unlink } from "node:fs/promises";
import { fileFailure } from "@execenv/core/adapter";
import { hasProcfs } from "../procfs.ts";
import { fsPath, paths } from "./fs-path.ts";
import { readNames } from "./info.ts";
import { failedWith, ignoreErrors } from "./system-errors.ts";

const FILES_AT_ONCE = 64;

export async function remove(path: string, recursive: boolean): Promise<void> {
  // Strip trailing slashes, which would make the kernel follow a symbolic link.
  const entry = paths.trim(path);
  if (!(await lstat(fsPath(entry))).isDirectory()) {
    if (entry !== path) throw fileFailure("not_directory");
    return unlink(fsPath(entry));
  }
  return recursive ? removeTree(entry, false) : rmdir(fsPath(entry));
}

/** Removes a folder that the env created, even if a command made parts of it read-only or replaced it with a link. */
export async function removeOwnFolder(path: string): Promise<void> {
  const found = await ignoreErrors(lstat(fsPath(path)), "ENOENT");
  if (found) await (found.isDirectory() ? removeTree(path, true) : unlink(fsPath(path)));
}

async function removeTree(folder: string, makeWritable: boolean): Promise<void> {
  try {
    return await rmdir(fsPath(folder));
  } catch (thrown) {
    // In particular, stop on EBUSY: the folder is a mount point, and the mounted files must not be deleted.
    if (!failedWith(thrown, "ENOTEMPTY", "EEXIST", "EACCES", "EPERM")) throw thrown;
  }
  if (makeWritable && ((await lstat(fsPath(folder))).mode & 0o700) !== 0o700) {
    await ignoreErrors(chmod(fsPath(folder), 0o700), "EPERM");
  }
  const handle = await open(fsPath(folder), constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW);
  try {
    // The descriptor's path stays short at any depth, and replacing a parent with a link cannot redirect it.
    await removeContent(hasProcfs() ? `/proc/self/fd/${handle.fd}` : folder, makeWritable);
  } finally {
    await handle.close();
  }
  await rmdir(fsPath(folder));
}

/** Removes as many entries as possible, and then throws the first error, if any. */
async function removeContent(folder: string, makeWritable: boolean): Promise<void> {
  const pending = (await readNames(folder)).map((name) => paths.anchor(folder, name));
  const subfolders: string[] = [];
  const failures: unknown[] = [];
  const attempt = (removal: Promise<void>): Promise<unknown> =>
    ignoreErrors(removal, "ENOENT").catch((thrown: unknown) => failures.push(thrown));
  const unlinkUnlessFolder = (path: string): Promise<void> =>
    unlink(fsPath(path)).catch(async (thrown: unknown) => {
      if (!(await lstat(fsPath(path))).isDirectory()) throw thrown;
      subfolders.push(path);
    });

  while (pending.length > 0) {
    await Promise.all(pending.splice(-FILES_AT_ONCE).map((path) => attempt(unlinkUnlessFolder(path))));
  }
  for (const subfolder of subfolders) await attempt(removeTree(subfolder, makeWritable));
  if (failures.length > 0) throw failures[0];
}
