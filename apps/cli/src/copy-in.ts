import { relative, resolve } from "node:path";
import { unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { createHostEnv } from "@execenv/host";
import { copyFolder } from "./copy-folder.ts";
import type { WorkFlags } from "./flags.ts";
import type { Visit } from "./visit.ts";
import type { Job } from "./with-lanes.ts";

/** Copies, and says where to. If that fails, the env is destroyed, so that half a copy is never saved. */
export type Copier = (visit: Visit) => Promise<string>;

/** Checks `--copy DIR` before a sandbox is started for it. */
export async function prepareCopy(path: string, { exclude = [], gitignore }: WorkFlags, job: Job): Promise<Copier> {
  {
    await using here = createHostEnv();
    const found = await here.listDir(path);
    if (!found.ok) throw new Error(`--copy takes a folder on this machine. ${found.error.message}`);
  }
  const { abortSignal } = job;
  const options = { exclude: [...exclude, ...storesIn(path, job)], gitignore, abortSignal };

  async function copy({ env, isKept }: Visit): Promise<string> {
    // Elsewhere the cwd is somebody's home or project, which a run must not fill with files.
    const folder =
      isKept || env.supports("isolation") ? env.cwd : unwrap(await env.createTempDir("copy-", abortSignal));
    await using here = createHostEnv();
    if ((await copyFolder({ env: here, path }, { env, path: folder }, options)).complete) return folder;
    throw new Error(`The copy of ${show(path)} is incomplete, so nothing was run. Mend that, or use --exclude.`);
  }
  return (place) =>
    copy(place).catch(async (thrown: unknown) => {
      await place.env.destroy();
      throw thrown;
    });
}

/** Globs for the snapshots that lie in a folder, which are other sessions' files. */
function storesIn(folder: string, { catalogue }: Job): string[] {
  const stores = catalogue.configured.describe().flatMap(({ store }) => (store?.startsWith("/") ? store : []));
  const below = stores
    .map((store) => relative(resolve(folder), `${store}/sessions`))
    .filter((path) => !/^(\.\.(\/|$)|$)/.test(path));
  return below.map((path) => `/${path.replace(/[*?[\]{}\\]/g, "\\$&")}`);
}
