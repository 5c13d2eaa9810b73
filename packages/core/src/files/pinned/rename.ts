import type { PinnedFileBackend } from "../../contract/file-backend.ts";
import type { FileInfo } from "../../contract/file-system.ts";
import { fileErrorCode, fileFailure } from "../failures.ts";
import { stageName } from "../stage-name.ts";
import { isNormalized, normalizePath, paths, requireFolder } from "./normalize.ts";

/** Drops setuid and setgid: the copy belongs to the env's user, so those bits would grant that user's rights. */
const KEPT_MODE_BITS = 0o1777;

export async function renamePinned(files: PinnedFileBackend, from: string, to: string): Promise<void> {
  const [source, destination] =
    isNormalized(from) && isNormalized(to) ? [from, to] : await normalizeBoth(files, from, to);
  try {
    await files.rename(source, destination);
  } catch (thrown) {
    if (fileErrorCode(thrown) !== "cross_device") throw thrown;
    await moveByCopy(files, source, destination);
  }
}

/** Normalises both paths of a rename. The checks run in the kernel's order, so that the same error wins. */
async function normalizeBoth(files: PinnedFileBackend, from: string, to: string): Promise<[string, string]> {
  const source = await normalizePath(files, from);
  await requireFolder(files, paths.parent(source));
  const destination = await normalizePath(files, to);
  await requireFolder(files, paths.parent(destination));
  if ((from.endsWith("/") || to.endsWith("/")) && (await files.info(source, undefined)).kind !== "directory")
    throw fileFailure("not_directory");
  return [source, destination];
}

/** Copies to a temporary name and renames that, so that the kernel still decides what may be replaced. */
async function moveByCopy(files: PinnedFileBackend, from: string, to: string): Promise<void> {
  const stage = paths.anchor(paths.parent(to), stageName());
  try {
    await copy(files, await files.info(from, undefined), stage);
    await files.rename(stage, to);
  } catch (thrown) {
    await files.remove(stage, true).catch(() => {});
    throw thrown;
  }
  await files.remove(from, true);
}

async function copy(files: PinnedFileBackend, { path, kind, mode }: FileInfo, to: string): Promise<void> {
  if (kind === "symlink") return files.createSymlink(await files.readLink(path, undefined), to);
  if (kind === "file") return copyFile(files, path, to, mode & KEPT_MODE_BITS);
  if (kind === "other")
    throw fileFailure("not_regular_file", "a FIFO, socket or device cannot be copied to another file system");
  await files.createDir(to, false);
  await files.setMode(to, 0o700);
  for (const entry of await files.list(path, undefined)) await copy(files, entry, paths.anchor(to, entry.name));
  await files.setMode(to, mode & KEPT_MODE_BITS);
}

async function copyFile(files: PinnedFileBackend, from: string, to: string, mode: number): Promise<void> {
  const chunks = await files.readStream(from, { start: 0, length: undefined }, undefined);
  try {
    const content = { [Symbol.asyncIterator]: () => chunks };
    await files.write(to, content, { append: false, exclusive: true, mode }, undefined);
  } finally {
    await chunks.return?.();
  }
}
