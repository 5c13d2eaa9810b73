import { randomBytes } from "node:crypto";
import { mkdir } from "node:fs/promises";
import { RemoteExecutionError } from "@execenv/core";
import { fileErrorCode, fileFailure, type OpenContext, show } from "@execenv/core/adapter";
import { createFolders } from "./files/create-folders.ts";
import { native, paths } from "./files/native-path.ts";
import { removeOwnFolder } from "./files/remove.ts";
import { folderVariable, type ProcessSnapshot } from "./process-snapshot.ts";

/** Names a workspace without I/O. It is undefined if the base depends on a home or a cwd that this process lacks. */
export function nameWorkspace(base: string, snapshot: ProcessSnapshot): string | undefined {
  const workspace = paths.anchor(base, `execenv-${randomBytes(8).toString("hex")}`);
  if (paths.isAbsolute(workspace)) return workspace;
  const inHome = workspace.startsWith("~/");
  const anchor = inHome ? folderVariable(snapshot, "HOME") : snapshot.cwd;
  return anchor && paths.anchor(anchor, inHome ? workspace.replace(/^~\/+/, "") : workspace);
}

/** Creates the workspace, and has it removed at `destroy`. */
export async function createWorkspace(workspace: string, context: OpenContext): Promise<void> {
  const base = paths.parent(workspace);
  try {
    await createFolders(base);
    await mkdir(native(workspace), 0o700);
  } catch (cause) {
    throw new RemoteExecutionError(
      "connect_failed",
      `Cannot create a workspace in ${show(base)}: ${fileFailure(fileErrorCode(cause)).message}. ` +
        "Set workspaceBase to a folder in which this user can create folders.",
      { cause, retryable: false },
    );
  }
  context.defer(`remove the workspace ${show(workspace)}`, () => removeOwnFolder(workspace));
}
