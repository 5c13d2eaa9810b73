import { type BigIntStats, constants } from "node:fs";
import { access, type FileHandle, link, lstat, open, rename, unlink } from "node:fs/promises";
import { stageName, throwIfAborted, type WritePlan } from "@execenv/core/adapter";
import type { Attributes } from "./attributes.ts";
import type { Destination } from "./destination.ts";
import { EXACT, modeOf } from "./info.ts";
import { native, paths } from "./native-path.ts";
import { openRegular } from "./read.ts";
import { copyInPlace, writeContent } from "./stage.ts";
import type { Stages } from "./stages.ts";
import { failedWith, tolerating } from "./system-errors.ts";
import type { TempFolder } from "./temp-folder.ts";

const { O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_WRONLY, W_OK } = constants;
const SET_ID_BITS = 0o6000;

/** How a folder refuses a new entry although a file in it may be writable. /proc answers ENOENT. */
const FOLDER_REFUSALS = ["EACCES", "EPERM", "EROFS", "ENOENT"];
/** How a mount point or a sticky folder refuses a rename, and a file system without hard links a link. */
const RENAME_REFUSALS = ["EACCES", "EPERM", "EBUSY", "EXDEV", "ENOTSUP", "ENOSYS"];

/** What an env's writes share. */
export interface WriteContext {
  tempFolder: TempFolder;
  stages: Stages;
  attributes: Attributes;
}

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
  { tempFolder, stages, attributes }: WriteContext,
): Promise<void> {
  if (plan.append) {
    const { handle } = await openInPlace(destination, O_APPEND | O_CREAT);
    return writeContent(handle, content, abortSignal).finally(() => handle.close());
  }

  // A rename asks only the folder, and would replace a file that this user may not write.
  if (destination.existing) await tolerating(access(native(destination.path), W_OK), "ENOENT");
  const modeFor = (file: BigIntStats | undefined): number | undefined => plan.mode ?? (file && modeOf(file.mode));
  const mode = modeFor(destination.existing);
  await stages.use(paths.parent(destination.path), async (stagePath) => {
    const stage = await createStage(destination, stagePath, mode === undefined ? 0o666 : mode & 0o600, tempFolder);
    let renamed = false;
    try {
      await writeContent(stage.handle, content, abortSignal);
      throwIfAborted(abortSignal);
      const { existing, canRename } = await prepareRename(stage, destination, plan, attributes);
      const moved = canRename && (await move(stage, destination, modeFor(existing), plan));
      renamed = moved && !plan.exclusive;
      if (!moved) await copy(stage, destination, plan);
    } finally {
      await Promise.all([stage.handle.close(), renamed || tolerating(unlink(native(stage.path)), "ENOENT")]);
    }
  });
}

function openInPlace({ path, isPinned }: Destination, flags: number): ReturnType<typeof openRegular> {
  return openRegular(path, flags | O_WRONLY | (isPinned ? O_NOFOLLOW : 0));
}

async function createStage(
  destination: Destination,
  besideFile: string,
  mode: number,
  tempFolder: TempFolder,
): Promise<Stage> {
  if (destination.isOwnName) {
    const refusals = destination.existing ? FOLDER_REFUSALS : [];
    const handle = await tolerating(open(native(besideFile), "wx+", mode), "ENAMETOOLONG", ...refusals);
    if (handle) return { path: besideFile, handle, isBesideFile: true };
  }
  const path = paths.anchor(await tempFolder.path(), stageName());
  return { path, handle: await open(native(path), "wx+", mode & 0o600), isBesideFile: false };
}

/** The file's mode, owner and links may have changed while the content came. */
async function lookAgain({ path, existing }: Destination): Promise<BigIntStats | undefined> {
  const now = existing && (await tolerating(lstat(native(path), EXACT), "ENOENT"));
  return now?.isFile() ? now : existing;
}

/** Says whether a rename would keep the file's owner, group, other names, ACL and extended attributes. */
async function prepareRename(
  stage: Stage,
  destination: Destination,
  plan: WritePlan,
  attributes: Attributes,
): Promise<{ existing: BigIntStats | undefined; canRename: boolean }> {
  if (!stage.isBesideFile || !destination.existing) {
    return { existing: destination.existing, canRename: stage.isBesideFile };
  }
  const [existing = destination.existing, { uid, gid }, hasSameAttributes] = await Promise.all([
    lookAgain(destination),
    stage.handle.stat(EXACT),
    attributes.areSame(destination.path, stage.path),
  ]);
  if (existing.nlink > 1n || existing.uid !== uid || existing.gid !== gid) return { existing, canRename: false };
  if (hasSameAttributes) return { existing, canRename: true };
  // The old ACL would open the stage to those whom a new mode is to shut out.
  const keepsMode = plan.mode === undefined || plan.mode === modeOf(existing.mode);
  return { existing, canRename: keepsMode && (await attributes.copy(destination.path, stage.path)) };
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
