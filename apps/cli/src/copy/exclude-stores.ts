import { posix, relative, resolve } from "node:path";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { type GlobOptions, glob } from "@execenv/workspace";
import type { AvailableLanes } from "../configuration/available-lanes.ts";
import { exactGlob } from "./copy-folder.ts";

/** Globs that exclude the snapshot stores inside a folder. A sandbox must not get other sessions' files. */
export async function globsOfStoresIn(
  folder: string,
  available: AvailableLanes,
  options: GlobOptions,
): Promise<string[]> {
  const paths = available.source ? configuredStores(folder, available) : await detectStores(folder, options);
  return paths.map(exactGlob);
}

function configuredStores(folder: string, { configured }: AvailableLanes): string[] {
  return configured
    .describe()
    .flatMap(({ store }) => (store?.startsWith("/") ? relative(resolve(folder), `${store}/sessions`) : []))
    .filter((path) => !/^(\.\.(\/|$)|$)/.test(path));
}

/** With a shorthand lane no configuration is read, so find stores by searching for their session records. */
async function detectStores(folder: string, options: GlobOptions): Promise<string[]> {
  await using host = createHostEnv();
  const { entries } = unwrap(await glob(host, "**/sessions/s-*/latest", { ...options, root: folder, kind: "file" }));
  const stores = new Set<string>();
  for (const { path, relativePath } of entries) {
    const sessions = posix.dirname(posix.dirname(relativePath));
    const record = stores.has(sessions) ? undefined : await host.readTextFile(path);
    if (record?.ok && record.value.includes('"incarnation"')) stores.add(sessions);
  }
  return [...stores];
}
