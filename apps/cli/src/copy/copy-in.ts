import { unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { createHostEnv } from "@execenv/host";
import type { CopyResult, Unwritten } from "@execenv/workspace";
import type { WorkFlags } from "../command-line/flags.ts";
import type { Visit } from "../run/open-env.ts";
import type { Job } from "../run/with-lanes.ts";
import { copyFolder, isCompleteExcept, isDenied, isExistingGit } from "./copy-folder.ts";
import { storesIn } from "./exclude-stores.ts";

/** Copies, and says where to. If that fails, the env is destroyed, so that half a copy is never saved. */
export interface Copier {
  (visit: Visit): Promise<string>;
  /** Throws the last copy's refusal again if its cause is still there. It needs no sandbox. */
  throwIfStillRefused(): Promise<void>;
}

/** A copy that was refused as incomplete, and the first thing that it lacked. */
interface Refusal {
  error: Error;
  /** Absent if a limit was reached, which stands until the flags change. */
  gap: { path: string; isUnreadable: boolean } | undefined;
}

/** Checks `--copy DIR` before a sandbox is started for it. */
export async function prepareCopy(path: string, { exclude = [], gitignore }: WorkFlags, job: Job): Promise<Copier> {
  {
    await using here = createHostEnv();
    const found = await here.listDir(path);
    if (!found.ok) throw new Error(`--copy takes a folder on this machine. ${found.error.message}`);
  }
  const { abortSignal } = job;
  // This runs while the sandbox starts, and the copy meets its failure.
  const findingStores = storesIn(path, job.catalogue, { exclude, gitignore: gitignore ?? false, abortSignal });
  findingStores.catch(() => {});
  let refusal: Refusal | undefined;

  async function throwIfStillRefused(): Promise<void> {
    if (refusal && (await stillStands(refusal))) throw refusal.error;
  }

  async function copy({ env, isKept }: Visit): Promise<string> {
    await throwIfStillRefused();
    // Elsewhere the cwd is somebody's home or project, which a run must not fill with files.
    const folder =
      isKept || env.supports("isolation") ? env.cwd : unwrap(await env.createTempDir("copy-", abortSignal));
    await using here = createHostEnv();
    const options = { exclude: [...exclude, ...(await findingStores)], gitignore, updateGit: true, abortSignal };
    const result = await copyFolder({ env: here, path }, { env, path: folder }, options);
    if (isCompleteExcept(result, isLeftOnPurpose)) return folder;
    refusal = refusalOf(result, path);
    throw refusal.error;
  }
  const copyOrDestroy = (place: Visit): Promise<string> =>
    copy(place).catch(async (thrown: unknown) => {
      await place.env.destroy();
      throw thrown;
    });
  return Object.assign(copyOrDestroy, { throwIfStillRefused });
}

/** The lane's policy keeps denied files out, and a session keeps the commits that were made in it. */
function isLeftOnPurpose(entry: Unwritten): boolean {
  return isDenied(entry) || isExistingGit(entry);
}

function refusalOf({ unreadable, unwritten, ranOut }: CopyResult, folder: string): Refusal {
  const first = unreadable[0] ?? unwritten.find((entry) => !isLeftOnPurpose(entry));
  const cause = first ? `${show(first.relativePath)}: ${first.code}` : `the limit of ${ranOut}`;
  const error = new Error(
    `The copy of ${show(folder)} is incomplete (${cause}), so nothing was run. Mend that, or use --exclude.`,
  );
  return { error, gap: first && { path: `${folder}/${first.relativePath}`, isUnreadable: first === unreadable[0] } };
}

async function stillStands({ gap }: Refusal): Promise<boolean> {
  if (!gap) return true;
  await using here = createHostEnv();
  const info = await here.fileInfo(gap.path);
  if (!info.ok) return info.error.code === "permission_denied";
  if (!gap.isUnreadable) return true;
  if (info.value.kind === "directory") return !(await here.listDir(gap.path)).ok;
  const opened = await here.openBound(gap.path);
  if (opened.ok) await opened.value.close();
  return !opened.ok;
}
