import { constants } from "node:fs";
import { access, chmod, copyFile, lchown, lstat, lutimes, mkdir, rename, symlink } from "node:fs/promises";
import { fileFailure } from "@execenv/core/adapter";
import { fsPath, paths } from "./fs-path.ts";
import { readLink, readNames } from "./info.ts";
import { remove, removeOwnFolder } from "./remove.ts";
import type { StagingPaths } from "./staging-paths.ts";
import { failedWith, ignoreErrors } from "./system-errors.ts";

export async function renameEntry(from: string, to: string, stagingPaths: StagingPaths): Promise<void> {
  try {
    await kernelRename(from, to);
  } catch (thrown) {
    if (!failedWith(thrown, "EXDEV")) throw thrown;
    await stagingPaths.use(paths.parent(to), (stagingPath) => moveAcrossFileSystems(from, to, stagingPath));
  }
}

export async function kernelRename(from: string, to: string): Promise<void> {
  try {
    await rename(fsPath(from), fsPath(to));
  } catch (thrown) {
    // Some file systems, such as XFS, return EEXIST instead of ENOTEMPTY.
    if (failedWith(thrown, "ENOTEMPTY", "EEXIST")) {
      // A trailing slash on a file must give "not a directory". Only older kernels check that first.
      await requireFolderIfTrailingSlash(from, to);
      throw fileFailure("not_empty");
    }
    throw failedWith(thrown, "EINVAL") ? fileFailure("invalid", "a folder cannot move into itself") : thrown;
  }
}

async function requireFolderIfTrailingSlash(source: string, ...others: string[]): Promise<void> {
  if (![source, ...others].some((path) => paths.trim(path) !== path)) return;
  if (!(await lstat(fsPath(paths.trim(source)))).isDirectory()) throw fileFailure("not_directory");
}

/** Copies to a staging path next to `to`, then renames it, so that the kernel still decides what may be replaced. */
async function moveAcrossFileSystems(from: string, to: string, stagingPath: string): Promise<void> {
  const source = paths.trim(from);
  await requireFolderIfTrailingSlash(from);
  await access(fsPath(paths.parent(source)), constants.W_OK);
  try {
    await copyTree(source, stagingPath);
    await kernelRename(stagingPath, to);
  } catch (thrown) {
    await removeOwnFolder(stagingPath);
    throw thrown;
  }
  await remove(source, true);
}

async function copyTree(from: string, to: string): Promise<void> {
  const stats = await lstat(fsPath(from));
  if (stats.isSymbolicLink()) await symlink(fsPath(await readLink(from)), fsPath(to));
  else if (stats.isFile()) await copyFile(fsPath(from), fsPath(to), constants.COPYFILE_EXCL);
  else if (stats.isDirectory()) {
    await mkdir(fsPath(to), 0o700);
    for (const name of await readNames(from)) await copyTree(paths.anchor(from, name), paths.anchor(to, name));
  } else throw fileFailure("not_regular_file", "a FIFO, socket or device cannot be copied to another file system");

  const keepsOwner = await lchown(fsPath(to), stats.uid, stats.gid).then(
    () => true,
    () => false,
  );
  // If the owner could not be kept, drop the setuid and setgid bits: they would grant the new owner's rights.
  const mode = stats.mode & (keepsOwner ? 0o7777 : 0o1777);
  if (!stats.isSymbolicLink()) await ignoreErrors(chmod(fsPath(to), mode), "EPERM", "ENOTSUP");
  await lutimes(fsPath(to), stats.atimeMs / 1000, stats.mtimeMs / 1000);
}
