import { posix, relative, resolve } from "node:path";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { type GlobOptions, glob } from "@execenv/workspace";
import type { Catalogue } from "../configuration/available-lanes.ts";
import { exactGlob } from "./copy-folder.ts";

/** Globs for the snapshots that lie in a folder. They are other sessions' files, so no copy for a sandbox has them. */
export async function storesIn(folder: string, catalogue: Catalogue, options: GlobOptions): Promise<string[]> {
  const paths = catalogue.source ? configuredStores(folder, catalogue) : await recognisedStores(folder, options);
  return paths.map(exactGlob);
}

function configuredStores(folder: string, { configured }: Catalogue): string[] {
  return configured
    .describe()
    .flatMap(({ store }) => (store?.startsWith("/") ? relative(resolve(folder), `${store}/sessions`) : []))
    .filter((path) => !/^(\.\.(\/|$)|$)/.test(path));
}

/** No configuration is read for a lane that is spelled out, so a store is known by its records. */
async function recognisedStores(folder: string, options: GlobOptions): Promise<string[]> {
  await using here = createHostEnv();
  const { entries } = unwrap(await glob(here, "**/sessions/s-*/latest", { ...options, root: folder, kind: "file" }));
  const stores = new Set<string>();
  for (const { path, relativePath } of entries) {
    const sessions = posix.dirname(posix.dirname(relativePath));
    const record = stores.has(sessions) ? undefined : await here.readTextFile(path);
    if (record?.ok && record.value.includes('"incarnation"')) stores.add(sessions);
  }
  return [...stores];
}
