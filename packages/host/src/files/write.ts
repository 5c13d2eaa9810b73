import { type BigIntStats, constants } from "node:fs";
import { access, type FileHandle, link, lstat, open, rename, unlink } from "node:fs/promises";
import { stageName, throwIfAborted, type WritePlan } from "@execenv/core/adapter";
import type { Destination } from "./destination.ts";
import type { ExtendedAttributes } from "./extended-attributes.ts";
import { fsPath, paths } from "./fs-path.ts";
import { BIGINT_STATS, modeOf } from "./info.ts";
import { openRegular } from "./read.ts";
import type { StagingPaths } from "./staging-paths.ts";
import { failedWith, ignoreErrors } from "./system-errors.ts";
import type { TempFolder } from "./temp-folder.ts";
import { copyInPlace, writeContent } from "./write-content.ts";

const { O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_WRONLY, W_OK } = constants;
const SET_ID_BITS = 0o6000;

/** Errors from a folder that allows no new entry, although a file in it may be writable. /proc returns ENOENT. */
const CANNOT_CREATE_CODES = ["EACCES", "EPERM", "EROFS", "ENOENT"];
/** Errors from renaming over a mount point or in a sticky folder, or from `link` where there are no hard links. */
const CANNOT_RENAME_CODES = ["EACCES", "EPERM", "EBUSY", "EXDEV", "ENOTSUP", "ENOSYS"];

/** The state that all writes of one env share. */
export interface WriteContext {
  tempFolder: TempFolder;
  stagingPaths: StagingPaths;
  attributes: ExtendedAttributes;
}

/** A temporary file that receives the new content, before it is renamed over or copied into the destination. */
interface StagingFile {
  path: string;
  handle: FileHandle;
  /** Whether it is in the destination's folder. If not, it is in the env's temporary folder and cannot be renamed. */
  isSibling: boolean;
}

export async function write(
  destination: Destination,
  content: Uint8Array | AsyncIterable<Uint8Array>,
  plan: WritePlan,
  abortSignal: AbortSignal | undefined,
  { tempFolder, stagingPaths, attributes }: WriteContext,
): Promise<void> {
  if (plan.append) {
    const { handle } = await openInPlace(destination, O_APPEND | O_CREAT);
    return writeContent(handle, content, abortSignal).finally(() => handle.close());
  }

  // `rename` checks only the folder's permissions, so check here that this user may write the file itself.
  if (destination.existing) await ignoreErrors(access(fsPath(destination.path), W_OK), "ENOENT");
  const modeFor = (file: BigIntStats | undefined): number | undefined => plan.mode ?? (file && modeOf(file.mode));
  const mode = modeFor(destination.existing);
  const stagingMode = mode === undefined ? 0o666 : mode & 0o600;
  await stagingPaths.use(paths.parent(destination.path), async (stagingPath) => {
    const staging = await createStagingFile(destination, stagingPath, stagingMode, tempFolder);
    let renamed = false;
    try {
      await writeContent(staging.handle, content, abortSignal);
      throwIfAborted(abortSignal);
      const { existing, canRename } = await prepareRename(staging, destination, plan, attributes);
      const moved = canRename && (await renameStaged(staging, destination, modeFor(existing), plan));
      renamed = moved && !plan.exclusive;
      if (!moved) await overwriteInPlace(staging, destination, plan);
    } finally {
      await Promise.all([staging.handle.close(), renamed || ignoreErrors(unlink(fsPath(staging.path)), "ENOENT")]);
    }
  });
}

function openInPlace({ path, isPinned }: Destination, flags: number): ReturnType<typeof openRegular> {
  return openRegular(path, flags | O_WRONLY | (isPinned ? O_NOFOLLOW : 0));
}

async function createStagingFile(
  destination: Destination,
  siblingPath: string,
  mode: number,
  tempFolder: TempFolder,
): Promise<StagingFile> {
  if (destination.canBeReplaced) {
    const ignoredCodes = destination.existing ? CANNOT_CREATE_CODES : [];
    const handle = await ignoreErrors(open(fsPath(siblingPath), "wx+", mode), "ENAMETOOLONG", ...ignoredCodes);
    if (handle) return { path: siblingPath, handle, isSibling: true };
  }
  const path = paths.anchor(await tempFolder.path(), stageName());
  return { path, handle: await open(fsPath(path), "wx+", mode & 0o600), isSibling: false };
}

/** Stats the destination again: its mode, owner or hard links may have changed while the content was being written. */
async function statAgain(path: string, earlier: BigIntStats): Promise<BigIntStats> {
  const now = await ignoreErrors(lstat(fsPath(path), BIGINT_STATS), "ENOENT");
  return now?.isFile() ? now : earlier;
}

/** Decides whether a rename would preserve the file's owner, group, hard links, ACL and extended attributes. */
async function prepareRename(
  staging: StagingFile,
  destination: Destination,
  plan: WritePlan,
  attributes: ExtendedAttributes,
): Promise<{ existing: BigIntStats | undefined; canRename: boolean }> {
  if (!staging.isSibling || !destination.existing) {
    return { existing: destination.existing, canRename: staging.isSibling };
  }
  const [existing, { uid, gid }, hasSameAttributes] = await Promise.all([
    statAgain(destination.path, destination.existing),
    staging.handle.stat(BIGINT_STATS),
    attributes.areSame(destination.path, staging.path),
  ]);
  if (existing.nlink > 1n || existing.uid !== uid || existing.gid !== gid) return { existing, canRename: false };
  if (hasSameAttributes) return { existing, canRename: true };
  // If the mode changes, do not copy the ACL: it could expose the new content to users whom the new mode excludes.
  const keepsMode = plan.mode === undefined || plan.mode === modeOf(existing.mode);
  return { existing, canRename: keepsMode && (await attributes.copy(destination.path, staging.path)) };
}

/** Renames the staging file into place (hard-links it for an exclusive write). Returns false if that is refused. */
async function renameStaged(
  staging: StagingFile,
  { path }: Destination,
  mode: number | undefined,
  plan: WritePlan,
): Promise<boolean> {
  try {
    if (mode !== undefined) await staging.handle.chmod(mode);
    await (plan.exclusive ? link : rename)(fsPath(staging.path), fsPath(path));
    return true;
  } catch (thrown) {
    if (failedWith(thrown, ...CANNOT_RENAME_CODES)) return false;
    throw thrown;
  }
}

async function overwriteInPlace(staging: StagingFile, destination: Destination, plan: WritePlan): Promise<void> {
  const { path, existing } = destination;
  const { handle, stats } = await openInPlace(destination, existing ? 0 : O_CREAT | O_EXCL);
  const mode = plan.mode ?? modeOf(stats.mode);
  try {
    // Set the mode first: if that fails the file is unchanged, and the new content never has the old permissions.
    if (mode !== modeOf(stats.mode)) await handle.chmod(mode);
    await copyInPlace(staging.handle, handle, Number(stats.size));
    // Writing clears the setuid and setgid bits. Only the file's owner may restore them.
    if (mode & SET_ID_BITS) await ignoreErrors(handle.chmod(mode), "EPERM");
  } catch (thrown) {
    if (!existing) await unlink(fsPath(path));
    throw thrown;
  } finally {
    await handle.close();
  }
}
