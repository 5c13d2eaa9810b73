import { constants } from "node:fs";
import { access, chmod, copyFile, lchown, lstat, lutimes, mkdir, rename, symlink } from "node:fs/promises";
import { fileFailure } from "@execenv/core/adapter";
import { readLink, readNames } from "./info.ts";
import { native, paths } from "./native-path.ts";
import { remove, removeOwnFolder } from "./remove.ts";
import type { Stages } from "./stages.ts";
import { failedWith, tolerating } from "./system-errors.ts";

export async function renameEntry(from: string, to: string, stages: Stages): Promise<void> {
  try {
    await kernelRename(from, to);
  } catch (thrown) {
    if (!failedWith(thrown, "EXDEV")) throw thrown;
    await stages.use(paths.parent(to), (stage) => moveAcrossFileSystems(from, to, stage));
  }
}

export async function kernelRename(from: string, to: string): Promise<void> {
  try {
    await rename(native(from), native(to));
  } catch (thrown) {
    // Some file systems, such as XFS, say EEXIST for a folder that is not empty.
    if (failedWith(thrown, "ENOTEMPTY", "EEXIST")) {
      // Only older kernels look at a final slash first.
      await requireFolderIfSlashed(from, to);
      throw fileFailure("not_empty");
    }
    throw failedWith(thrown, "EINVAL") ? fileFailure("invalid", "a folder cannot move into itself") : thrown;
  }
}

async function requireFolderIfSlashed(source: string, ...others: string[]): Promise<void> {
  if (![source, ...others].some((path) => paths.trim(path) !== path)) return;
  if (!(await lstat(native(paths.trim(source)))).isDirectory()) throw fileFailure("not_directory");
}

/** Copies beside the destination and renames there, so that the kernel still decides what may be replaced. */
async function moveAcrossFileSystems(from: string, to: string, stage: string): Promise<void> {
  const source = paths.trim(from);
  await requireFolderIfSlashed(from);
  await access(native(paths.parent(source)), constants.W_OK);
  try {
    await copyTree(source, stage);
    await kernelRename(stage, to);
  } catch (thrown) {
    await removeOwnFolder(stage);
    throw thrown;
  }
  await remove(source, true);
}

async function copyTree(from: string, to: string): Promise<void> {
  const stats = await lstat(native(from));
  if (stats.isSymbolicLink()) await symlink(native(await readLink(from)), native(to));
  else if (stats.isFile()) await copyFile(native(from), native(to), constants.COPYFILE_EXCL);
  else if (stats.isDirectory()) {
    await mkdir(native(to), 0o700);
    for (const name of await readNames(from)) await copyTree(paths.anchor(from, name), paths.anchor(to, name));
  } else throw fileFailure("not_regular_file", "a FIFO, socket or device cannot be copied to another file system");

  const keepsOwner = await lchown(native(to), stats.uid, stats.gid).then(
    () => true,
    () => false,
  );
  // Under another owner, a set-ID bit would lend out that owner's rights.
  const mode = stats.mode & (keepsOwner ? 0o7777 : 0o1777);
  if (!stats.isSymbolicLink()) await tolerating(chmod(native(to), mode), "EPERM", "ENOTSUP");
  await lutimes(native(to), stats.atimeMs / 1000, stats.mtimeMs / 1000);
}
