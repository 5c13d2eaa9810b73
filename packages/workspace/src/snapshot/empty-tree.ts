import { type Abortable, type ExecutionEnv, type FileError, ok, type Result, unwrap } from "@execenv/core";
import { Budget } from "../budget.ts";
import { forEachConcurrently, groupByDepth } from "../copy/concurrency.ts";
import { absolutePathOf, type Endpoint } from "../copy/endpoint.ts";
import { OWNER_ACCESS } from "../copy/listed-entry.ts";
import { openSource } from "../copy/open-endpoints.ts";
import { asArgument, runWithXargs } from "../copy/target-program.ts";
import { runOperation } from "../operation.ts";
import { TemporaryAccess } from "./temporary-access.ts";

/** Removes everything in a folder, even from subfolders that lack their owner's read or write permission. */
export async function emptyTree(
  env: ExecutionEnv,
  path: string,
  options: Abortable = {},
): Promise<Result<void, FileError>> {
  const result = await runOperation("emptyTree", options, {}, async ({ signal }) => {
    await removeContents(await openSource(env, path, signal), [], signal);
    return {};
  });
  return result.ok ? ok(undefined) : result;
}

/** Removes everything below the root, except the entries that match `exclude` and their parent folders. */
export async function removeContents(
  endpoint: Endpoint,
  exclude: readonly string[],
  abortSignal: AbortSignal,
): Promise<void> {
  if (exclude.length === 0 && (await tryRecursiveRemove(endpoint, abortSignal))) return;
  using budget = new Budget({ abortSignal, maxEntries: Number.MAX_SAFE_INTEGER });
  const entries = await new TemporaryAccess(endpoint, { directory: OWNER_ACCESS }).list(exclude, budget);
  const files = entries.filter(({ kind }) => kind !== "directory");
  if (endpoint.tar && files.length > 0)
    await runWithXargs(endpoint, ["rm", "-f"], files.map(asArgument), abortSignal).waitForSuccess("empty");
  const remaining = endpoint.tar ? entries.filter(({ kind }) => kind === "directory") : entries;
  for (const level of groupByDepth(remaining).reverse()) {
    await forEachConcurrently(level, async ({ path }) => {
      const removal = await endpoint.files.remove(absolutePathOf(endpoint, path), { force: true, abortSignal });
      if (!removal.ok && removal.error.code !== "not_empty") throw removal.error;
    });
  }
}

/** The fast path. Returns false if something could not be removed because permission was denied. */
async function tryRecursiveRemove({ env, root }: Endpoint, abortSignal: AbortSignal): Promise<boolean> {
  let isEmpty = true;
  await forEachConcurrently(unwrap(await env.listDir(root, abortSignal)), async ({ path }) => {
    const removal = await env.remove(path, { recursive: true, force: true, abortSignal });
    if (!removal.ok && removal.error.code !== "permission_denied") throw removal.error;
    isEmpty &&= removal.ok;
  });
  return isEmpty;
}
