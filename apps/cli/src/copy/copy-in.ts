import { unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { createHostEnv } from "@execenv/host";
import type { CopyResult, Unwritten } from "@execenv/workspace";
import type { WorkFlags } from "../command-line/flags.ts";
import type { OpenedLane } from "../run/open-env.ts";
import type { CommandContext } from "../run/with-lanes.ts";
import { copyFolder, isCompleteExcept, isDenied, isExistingGit } from "./copy-folder.ts";
import { globsOfStoresIn } from "./exclude-stores.ts";

/** Copies the `--copy` folder into an env and returns its path. On failure the env is destroyed without a save. */
export interface Copier {
  (opened: OpenedLane): Promise<string>;
  /** If the last copy was incomplete and its cause remains, throws its error again, without starting a sandbox. */
  throwIfStillIncomplete(): Promise<void>;
}

/** The error of an incomplete copy, and the first entry that could not be copied. */
interface IncompleteCopy {
  error: Error;
  /** Absent if the copy reached a size limit. A retry with the same flags would reach it again. */
  firstMissing: { path: string; isUnreadable: boolean } | undefined;
}

/** Checks `--copy DIR` before a sandbox is started for it. */
export async function prepareCopy(
  path: string,
  { exclude = [], gitignore }: WorkFlags,
  context: CommandContext,
): Promise<Copier> {
  {
    await using host = createHostEnv();
    const found = await host.listDir(path);
    if (!found.ok) throw new Error(`--copy takes a folder on this machine. ${found.error.message}`);
  }
  const { abortSignal } = context;
  // Search while the sandbox starts. `copy` awaits the result, and gets any error then.
  const findingStores = globsOfStoresIn(path, context.available, {
    exclude,
    gitignore: gitignore ?? false,
    abortSignal,
  });
  findingStores.catch(() => {});
  let incomplete: IncompleteCopy | undefined;

  async function throwIfStillIncomplete(): Promise<void> {
    if (incomplete && (await isStillIncomplete(incomplete))) throw incomplete.error;
  }

  async function copy({ env, hasStoredSession }: OpenedLane): Promise<string> {
    await throwIfStillIncomplete();
    // Outside a sandbox or session, `cwd` is a real home or project folder, so copy to a temporary folder instead.
    const folder =
      hasStoredSession || env.supports("isolation") ? env.cwd : unwrap(await env.createTempDir("copy-", abortSignal));
    await using host = createHostEnv();
    const options = { exclude: [...exclude, ...(await findingStores)], gitignore, updateGit: true, abortSignal };
    const result = await copyFolder({ env: host, path }, { env, path: folder }, options);
    if (isCompleteExcept(result, isSkippedOnPurpose)) return folder;
    incomplete = describeIncomplete(result, path);
    throw incomplete.error;
  }
  const copyOrDestroy = (opened: OpenedLane): Promise<string> =>
    copy(opened).catch(async (thrown: unknown) => {
      await opened.env.destroy();
      throw thrown;
    });
  return Object.assign(copyOrDestroy, { throwIfStillIncomplete });
}

/** Files that the lane's policy denies are skipped, as is a session's repository that has commits of its own. */
function isSkippedOnPurpose(entry: Unwritten): boolean {
  return isDenied(entry) || isExistingGit(entry);
}

function describeIncomplete({ unreadable, unwritten, ranOut }: CopyResult, folder: string): IncompleteCopy {
  const first = unreadable[0] ?? unwritten.find((entry) => !isSkippedOnPurpose(entry));
  const cause = first ? `${show(first.relativePath)}: ${first.code}` : `the limit of ${ranOut}`;
  const error = new Error(
    `The copy of ${show(folder)} is incomplete (${cause}), so nothing was run. Fix that, or use --exclude.`,
  );
  return {
    error,
    firstMissing: first && { path: `${folder}/${first.relativePath}`, isUnreadable: first === unreadable[0] },
  };
}

async function isStillIncomplete({ firstMissing }: IncompleteCopy): Promise<boolean> {
  if (!firstMissing) return true;
  await using host = createHostEnv();
  const info = await host.fileInfo(firstMissing.path);
  if (!info.ok) return info.error.code === "permission_denied";
  if (!firstMissing.isUnreadable) return true;
  if (info.value.kind === "directory") return !(await host.listDir(firstMissing.path)).ok;
  const opened = await host.openBound(firstMissing.path);
  if (opened.ok) await opened.value.close();
  return !opened.ok;
}
