import { type Abortable, type ExecutionEnv, type FileError, ok, type Result, unwrap } from "@execenv/core";
import { Budget } from "../budget.ts";
import { OWNER_ACCESS } from "../copy/listed.ts";
import { openSource } from "../copy/open-places.ts";
import { eachOverlapped, inLevels } from "../copy/overlap.ts";
import { type Place, pathIn } from "../copy/place.ts";
import { asArgument, runOver } from "../copy/tool.ts";
import { runJob } from "../job.ts";
import { OpenedEntries } from "./open-entries.ts";

/** Removes all that is in a folder, also from folders that their owner has closed. */
export async function emptyTree(
  env: ExecutionEnv,
  path: string,
  options: Abortable = {},
): Promise<Result<void, FileError>> {
  const result = await runJob({ name: "emptyTree", options, rules: {} }, async ({ signal }) => {
    await empty(await openSource(env, path, signal), [], signal);
    return {};
  });
  return result.ok ? ok(undefined) : result;
}

/** What `exclude` matches stays, with the folders above it. */
export async function empty(place: Place, exclude: readonly string[], abortSignal: AbortSignal): Promise<void> {
  if (exclude.length === 0 && (await removeWhole(place, abortSignal))) return;
  using budget = new Budget({ abortSignal, maxEntries: Number.MAX_SAFE_INTEGER });
  const entries = await new OpenedEntries(place, { directory: OWNER_ACCESS }).list(exclude, budget);
  const files = entries.filter(({ kind }) => kind !== "directory");
  if (place.tar && files.length > 0)
    await runOver(place, ["rm", "-f"], files.map(asArgument), abortSignal).succeed("empty");
  const left = place.tar ? entries.filter(({ kind }) => kind === "directory") : entries;
  for (const level of inLevels(left).reverse()) {
    await eachOverlapped(level, async ({ path }) => {
      const removal = await place.files.remove(pathIn(place, path), { force: true, abortSignal });
      if (!removal.ok && removal.error.code !== "not_empty") throw removal.error;
    });
  }
}

/** False if a closed folder is in the way. */
async function removeWhole({ env, root }: Place, abortSignal: AbortSignal): Promise<boolean> {
  let isEmpty = true;
  await eachOverlapped(unwrap(await env.listDir(root, abortSignal)), async ({ path }) => {
    const removal = await env.remove(path, { recursive: true, force: true, abortSignal });
    if (!removal.ok && removal.error.code !== "permission_denied") throw removal.error;
    isEmpty &&= removal.ok;
  });
  return isEmpty;
}
