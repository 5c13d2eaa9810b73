import { TRUST_WORKSPACE } from "../programs.generated.ts";
import { WORKSPACE } from "./layout.ts";

/**
 * Wraps the `argv` of a channel into a sandbox, so that git accepts a repository in a workspace that belongs to another
 * user, such as a pod's volume or a bind mount. It has no effect if the sandbox's user owns the workspace.
 */
export function trustingWorkspace(argv: readonly string[]): string[] {
  return ["sh", "-c", TRUST_WORKSPACE, "sh", WORKSPACE, ...argv];
}
