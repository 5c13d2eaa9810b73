import { err, type FileResult, type FileSystem, ok, unwrap } from "@execenv/core";
import { restateFileError } from "@execenv/core/internal";
import type { Access, Enforcer } from "../enforcer.ts";
import { paths } from "../paths.ts";
import type { ResolvedPolicy } from "../policy/resolved-policy.ts";
import type { ResolvedPath } from "../resolve/resolve-path.ts";
import { checkArguments, type DryRun } from "./arguments.ts";
import type { RunningWrites } from "./running-writes.ts";

/** Whether a call follows a link at the end of its path. `slash` follows it only if the path ends in a slash. */
export type FollowLastLink = "always" | "slash" | "never";

/** The state that the calls of one guarded file system share. `refuseLinks` is true for its `withoutSymlinks()`. */
export interface GuardContext {
  enforcer: Enforcer;
  writes: RunningWrites;
  refuseLinks: boolean;
}

/** One file call, after the env has connected and the policy's paths have been resolved. */
export interface GuardedCall {
  context: GuardContext;
  policy: ResolvedPolicy;
  /** The inner file system, on which the call is made once it is allowed. */
  files: FileSystem;
  /** Absolute, and otherwise as the caller wrote it. */
  path: string;
  abortSignal: AbortSignal | undefined;
  /** Resolves `path`, by default the call's own, and throws unless the policy allows this access to it. */
  permit(access: Access, followLink: FollowLastLink, path?: string): Promise<ResolvedPath>;
}

/** Describes one call. Its errors read "Cannot `action` `path``after`: …". */
interface CallRequest {
  action: string;
  path: string;
  after?: string;
  abortSignal: AbortSignal | undefined;
  /** Validates the other arguments, if the call has more than a path and a signal. */
  dryRun?: DryRun;
}

/** Runs a guarded call. Its errors name the path as the caller wrote it, and not the resolved path. */
export async function runGuarded<T>(
  context: GuardContext,
  request: CallRequest,
  work: (call: GuardedCall) => Promise<T>,
): FileResult<T> {
  const { enforcer, refuseLinks } = context;
  const { abortSignal } = request;
  let { path } = request;
  try {
    if (request.dryRun) await checkArguments(request.dryRun);
    // This also validates the path and the signal, and connects.
    path = unwrap(await enforcer.env.absolutePath(path, abortSignal));
    const policy = await enforcer.resolvedPolicy(abortSignal);
    const files = refuseLinks ? enforcer.env.withoutSymlinks() : enforcer.files;
    const permit: GuardedCall["permit"] = (access, followLink, checked = path) => {
      const followLast = followLink === "always" || (followLink === "slash" && paths.trim(checked) !== checked);
      return enforcer.permit(policy, checked, { access, followLast, refuseLinks, abortSignal });
    };
    return ok(await work({ context, policy, files, path, abortSignal, permit }));
  } catch (thrown) {
    return err(restateFileError(thrown, request.action, path, request.after));
  }
}
