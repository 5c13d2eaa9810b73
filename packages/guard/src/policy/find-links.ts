import type { ExecutionEnv } from "@execenv/core";

/** Deep enough for `packages/group/name/.env`, but bounded, because the env's first call waits for this search. */
const SEARCH = { maxDepth: 4, maxEntries: 20_000, skipDirs: ["node_modules", ".git"] };
const NOT_LISTABLE = new Set(["not_found", "not_directory", "permission_denied", "policy_denied", "symlink_loop"]);

/** The paths of the links in a folder, and with `deep` also of those a few levels below it. */
export async function findLinks(env: ExecutionEnv, folder: string, { deep }: { deep: boolean }): Promise<string[]> {
  const walked = await env.walk(folder, { ...SEARCH, ...(!deep && { maxDepth: 1 }) });
  if (!walked.ok && NOT_LISTABLE.has(walked.error.code)) return [];
  if (!walked.ok) throw walked.error;
  const links = walked.value.entries.filter(({ kind }) => kind === "symlink").map(({ path }) => path);
  // A truncated walk may lack some of the folder's direct entries, which matter most.
  return deep && !walked.value.complete ? links.concat(await findLinks(env, folder, { deep: false })) : links;
}
