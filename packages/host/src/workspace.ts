import { randomBytes } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { failure, fileErrorCode, fileFailure, type OpenContext, show } from "@execenv/core/adapter";
import { createFolders } from "./files/create-folders.ts";
import { fsPath, paths } from "./files/fs-path.ts";
import { removeOwnFolder } from "./files/remove.ts";
import { folderVariable, type ProcessSnapshot } from "./process-snapshot.ts";

/** Chooses a workspace's path, without I/O. `undefined` if `base` needs a home or cwd that this process lacks. */
export function chooseWorkspacePath(base: string, snapshot: ProcessSnapshot): string | undefined {
  const workspace = paths.anchor(base, `execenv-${randomBytes(8).toString("hex")}`);
  if (paths.isAbsolute(workspace)) return workspace;
  const inHome = workspace.startsWith("~/");
  const anchor = inHome ? folderVariable(snapshot, "HOME") : snapshot.cwd;
  return anchor && paths.anchor(anchor, inHome ? workspace.replace(/^~\/+/, "") : workspace);
}

/** Creates the workspace, and registers its removal for `destroy`. */
export async function createWorkspace(workspace: string, context: OpenContext): Promise<void> {
  const base = paths.parent(workspace);
  try {
    await createFolders(base);
    await mkdir(fsPath(workspace), 0o700);
  } catch (cause) {
    const problem = `Cannot create a workspace in ${show(base)}: ${fileFailure(fileErrorCode(cause)).message}.`;
    const remedy = "Set workspaceBase to a folder in which this user can create folders.";
    throw failure("connect_failed", `${problem} ${remedy}`, { cause, retryable: false });
  }
  context.defer(`remove the workspace ${show(workspace)}`, () => removeOwnFolder(workspace));
}
