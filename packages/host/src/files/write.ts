import { type BigIntStats, constants } from "node:fs";
import { access, type FileHandle, link, lstat, open, rename, unlink } from "node:fs/promises";
import { throwIfAborted, type WritePlan } from "@execenv/core/adapter";
import type { Destination } from "./destination.ts";
import { EXACT, modeOf } from "./info.ts";
import { native, paths } from "./native-path.ts";
import { openRegular } from "./read.ts";
import { copyInPlace, stagePath, writeContent } from "./stage.ts";
import { failedWith, tolerating } from "./system-errors.ts";
import type { TempFolder } from "./temp-folder.ts";

const { O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_WRONLY, W_OK } = constants;
const SET_ID_BITS = 0o6000;

/** How a folder refuses a new entry although a file in it may be writable. /proc answers ENOENT. */
const FOLDER_REFUSALS = ["EACCES", "EPERM", "EROFS", "ENOENT"];
/** How a mount point or a sticky folder refuses a rename, and a file system without hard links a link. */
const RENAME_REFUSALS = ["EACCES", "EPERM", "EBUSY", "EXDEV", "ENOTSUP", "ENOSYS"];

interface Stage {
  path: string;
  handle: FileHandle;
  isBesideFile: boolean;
}

export async function write(
  destination: Destination,
  content: Uint8Array | AsyncIterable<Uint8Array>,
  plan: WritePlan,
  abortSignal: AbortSignal | undefined,
  tempFolder: TempFolder,
): Promise<void> {
  if (plan.append) {
    const { handle } = await openInPlace(destination, O_APPEND | O_CREAT);
    return writeContent(handle, content, abortSignal).finally(() => handle.close());
  }

  // A rename asks only the folder, and would replace a file that this user may not write.
  if (destination.existing) await tolerating(access(native(destination.path), W_OK), "ENOENT");
  const modeFor = (file: BigIntStats | undefined): number | undefined => plan.mode ?? (file && modeOf(file.mode));
  const mode = modeFor(destination.existing);
  const stage = await createStage(destination, mode === undefined ? 0o666 : mode & 0o600, tempFolder);
  let renamed = false;
  try {
    await writeContent(stage.handle, content, abortSignal);
    throwIfAborted(abortSignal);
    const existing = await lookAgain(destination);
    const moved = (await canReplace(stage, existing)) && (await move(stage, destination, modeFor(existing), plan));
    renamed = moved && !plan.exclusive;
    if (!moved) await copy(stage, destination, plan);
  } finally {
    await Promise.all([stage.handle.close(), renamed || tolerating(unlink(native(stage.path)), "ENOENT")]);
  }
}

function openInPlace({ path, isPinned }: Destination, flags: number): ReturnType<typeof openRegular> {
  return openRegular(path, flags | O_WRONLY | (isPinned ? O_NOFOLLOW : 0));
}

async function createStage(destination: Destination, mode: number, tempFolder: TempFolder): Promise<Stage> {
  if (destination.isOwnName) {
    const path = stagePath(paths.parent(destination.path));
    const refusals = destination.existing ? FOLDER_REFUSALS : [];
    const handle = await tolerating(open(native(path), "wx+", mode), "ENAMETOOLONG", ...refusals);
    if (handle) return { path, handle, isBesideFile: true };
  }
  const path = stagePath(await tempFolder.path());
  return { path, handle: await open(native(path), "wx+", mode & 0o600), isBesideFile: false };
}

/** The file's mode, owner and links may have changed while the content came. */
async function lookAgain({ path, existing }: Destination): Promise<BigIntStats | undefined> {
  const now = existing && (await tolerating(lstat(native(path), EXACT), "ENOENT"));
  return now?.isFile() ? now : existing;
}

/** Whether a rename would keep the file's owner, group and other names. */
async function canReplace(stage: Stage, existing: BigIntStats | undefined): Promise<boolean> {
  if (!stage.isBesideFile || !existing) return stage.isBesideFile;
  const { uid, gid } = await stage.handle.stat(EXACT);
  return existing.nlink <= 1n && existing.uid === uid && existing.gid === gid;
}

/** Gives the stage the file's name, and says whether that was allowed. Unlike a rename, a link replaces nothing. */
async function move(stage: Stage, { path }: Destination, mode: number | undefined, plan: WritePlan): Promise<boolean> {
  try {
    if (mode !== undefined) await stage.handle.chmod(mode);
    await (plan.exclusive ? link : rename)(native(stage.path), native(path));
    return true;
  } catch (thrown) {
    if (failedWith(thrown, ...RENAME_REFUSALS)) return false;
    throw thrown;
  }
}

async function copy(stage: Stage, destination: Destination, plan: WritePlan): Promise<void> {
  const { path, existing } = destination;
  const { handle, stats } = await openInPlace(destination, existing ? 0 : O_CREAT | O_EXCL);
  const mode = plan.mode ?? modeOf(stats.mode);
  try {
    // The mode comes first: if it cannot be set nothing has changed, and new content is never under the old mode.
    if (mode !== modeOf(stats.mode)) await handle.chmod(mode);
    await copyInPlace(stage.handle, handle, Number(stats.size));
    // A write clears these bits, and only the owner may restore them.
    if (mode & SET_ID_BITS) await tolerating(handle.chmod(mode), "EPERM");
  } catch (thrown) {
    if (!existing) await unlink(native(path));
    throw thrown;
  } finally {
    await handle.close();
  }
}
