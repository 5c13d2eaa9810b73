import { type ExecutionEnv, type FileResult, unwrap } from "@execenv/core";

/** Where the middleware keeps its own files. At a real root they would be refused, or be left behind. */
const OWN_FOLDER = /^\/(?:large_tool_results|conversation_history|blobs)(?:\/|$)/;

const stores = new WeakMap<ExecutionEnv, FileResult<string>>();

/** A path of the agent's, on the target. */
export interface Place {
  path: string;
  /** Spells a path at or below this one as the agent knows it. */
  spell(path: string): string;
}

/** Paths are the target's own, but for the middleware's folders, which lie in a temporary one that goes with the env. */
export async function locate(env: ExecutionEnv, path: string): Promise<Place> {
  if (!OWN_FOLDER.test(path)) return { path: unwrap(await env.absolutePath(path)), spell: (found) => found };
  const creating = stores.get(env) ?? env.createTempDir("deepagents-");
  stores.set(env, creating);
  const created = await creating;
  if (!created.ok) stores.delete(env);
  const store = unwrap(created);
  return { path: store + path, spell: (found) => found.slice(store.length) };
}
