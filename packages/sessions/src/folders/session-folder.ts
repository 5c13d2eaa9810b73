import { type ExecutionEnv, pathRules, unwrap } from "@execenv/core";
import { emptyTree } from "@execenv/workspace/internal";
import type { SessionLock } from "../session-lock.ts";

/**
 * Makes an empty folder for a session below a `cwd` that others share. Its path lasts from turn to turn, unless the
 * session is taken from a holder who may still be writing there.
 */
export async function makeSessionFolder(
  env: ExecutionEnv,
  hold: SessionLock,
  abortSignal: AbortSignal,
): Promise<string> {
  const prefix = `execenv-session-${hold.record.incarnation}-`;
  // One who has only stalled has this turn to rescue their files.
  const entries = hold.hasRival ? [] : unwrap(await env.listDir(env.cwd, abortSignal));
  const left = entries.filter(({ name }) => name.startsWith(prefix));
  // If the hold stands after the listing, none of these is a successor's.
  if (left.length > 0) await hold.confirm(abortSignal);
  for (const { path } of left) await removeFolder(env, path, abortSignal);
  const folder = pathRules(env.target?.pathStyle ?? "posix").anchor(env.cwd, prefix + hold.record.epoch);
  unwrap(await env.createDir(folder, { recursive: false, abortSignal }));
  unwrap(await env.setMode(folder, 0o700, abortSignal));
  return folder;
}

/** A link in its place is removed, and not followed. */
export async function removeFolder(env: ExecutionEnv, path: string, abortSignal: AbortSignal): Promise<void> {
  const remove = () => env.remove(path, { recursive: true, force: true, abortSignal });
  const removal = await remove();
  if (removal.ok) return;
  const isClosed = removal.error.code === "permission_denied";
  if (!isClosed || unwrap(await env.fileInfo(path, abortSignal)).kind !== "directory") throw removal.error;
  unwrap(await emptyTree(env, path, { abortSignal }));
  unwrap(await remove());
}
