import { type ExecutionEnv, type FileResult, unwrap } from "@execenv/core";

/** The folders where deepagents stores its own files. At the target's real root they would be denied or left behind. */
const MIDDLEWARE_FOLDER = /^\/(?:large_tool_results|conversation_history|blobs)(?:\/|$)/;

const tempFolders = new WeakMap<ExecutionEnv, FileResult<string>>();

/** An agent's path, mapped to the target. */
export interface MappedPath {
  path: string;
  /** Maps a target path at or below `path` back to the path that the agent knows. */
  toAgentPath(path: string): string;
}

/** Maps an agent's path to the target. Only deepagents' own folders change: they move into a temporary folder. */
export async function mapPath(env: ExecutionEnv, path: string): Promise<MappedPath> {
  if (!MIDDLEWARE_FOLDER.test(path))
    return { path: unwrap(await env.absolutePath(path)), toAgentPath: (found) => found };
  const creating = tempFolders.get(env) ?? env.createTempDir("deepagents-");
  tempFolders.set(env, creating);
  const created = await creating;
  if (!created.ok) tempFolders.delete(env);
  const tempFolder = unwrap(created);
  return { path: tempFolder + path, toAgentPath: (found) => found.slice(tempFolder.length) };
}
