import { pathRules, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { complain } from "../output/write.ts";
import type { End } from "./copy-folder.ts";

const BY_SESSION =
  'To reach the files of earlier runs, give those and cp the same --session, on a lane with "snapshots"';

/** The option by which a lane attaches to a sandbox that is running, by the lane's type. */
const ATTACHING: Readonly<Record<string, string>> = { docker: "container", k8s: "pod", e2b: "sandboxId" };

/**
 * For a source that is opened without a session. If its lane has made a sandbox or a workspace for this run, that has
 * none of the user's work. A path that is missing or empty there is an error, and a copy of anything that could pass
 * for that work gets a notice.
 */
export async function checkNewSource(
  { env, path }: End,
  hasNewWorkspace: boolean,
  abortSignal: AbortSignal,
): Promise<void> {
  const isSandbox = unwrap(await env.connect(abortSignal)).owned === true;
  const absolute = unwrap(await env.absolutePath(path, abortSignal));
  const isInWorkspace = pathRules(env.target?.pathStyle ?? "posix").contains(env.cwd, absolute);
  if (!isSandbox && !(hasNewWorkspace && isInWorkspace)) return;

  const place = `a new ${isSandbox ? "sandbox" : "workspace"} that was made for this copy, not one that you have worked in`;
  const option = ATTACHING[env.kind];
  const remedy = option
    ? `${BY_SESSION}; for a sandbox that is running, use a lane with "${option}".`
    : `${BY_SESSION}.`;
  const listed = await env.listDir(path, abortSignal);
  const isEmpty = listed.ok && listed.value.length === 0;
  if (isEmpty || (!listed.ok && listed.error.code === "not_found"))
    throw new Error(`${show(absolute)} ${isEmpty ? "is empty" : "does not exist"} in ${place}. ${remedy}`);
  if (listed.ok || isInWorkspace) await complain(`Copying ${show(absolute)} from ${place}. ${remedy}`);
}
