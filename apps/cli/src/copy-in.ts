import { unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { createHostEnv } from "@execenv/host";
import { copyFolder } from "./copy-folder.ts";
import type { Visit } from "./visit.ts";

/** Checks `--copy DIR` before a sandbox is started for it. The function that it gives copies, and says where to. */
export async function prepareCopy(
  path: string,
  exclude: readonly string[] | undefined,
): Promise<(visit: Visit, abortSignal: AbortSignal) => Promise<string>> {
  {
    await using here = createHostEnv();
    const found = await here.listDir(path);
    if (!found.ok) throw new Error(`--copy takes a folder on this machine. ${found.error.message}`);
  }
  return async ({ env, isKept }, abortSignal) => {
    // Elsewhere the cwd is somebody's home or project, which a run must not fill with files.
    const folder =
      isKept || env.supports("isolation") ? env.cwd : unwrap(await env.createTempDir("copy-", abortSignal));
    await using here = createHostEnv();
    const { complete } = await copyFolder({ env: here, path }, { env, path: folder }, { exclude, abortSignal });
    if (!complete)
      throw new Error(`The copy of ${show(path)} is incomplete, so nothing was run. Mend that, or use --exclude.`);
    return folder;
  };
}
