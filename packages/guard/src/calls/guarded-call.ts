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
export class GuardedCall {
  readonly policy: ResolvedPolicy;
  readonly files: FileSystem;
  /** Absolute, and otherwise as the caller wrote it. */
  readonly path: string;
  readonly abortSignal: AbortSignal | undefined;
  readonly context: GuardContext;

  constructor(context: GuardContext, policy: ResolvedPolicy, path: string, abortSignal: AbortSignal | undefined) {
    this.context = context;
    this.policy = policy;
    this.files = context.refuseLinks ? context.enforcer.env.withoutSymlinks() : context.enforcer.files;
    this.path = path;
    this.abortSignal = abortSignal;
  }

  permit(access: Access, followLink: FollowLastLink, path: string = this.path): Promise<ResolvedPath> {
    const { enforcer, refuseLinks } = this.context;
    const followLast = followLink === "always" || (followLink === "slash" && paths.trim(path) !== path);
    return enforcer.permit(this.policy, path, { access, followLast, refuseLinks, abortSignal: this.abortSignal });
  }
}

/** Describes one call. Its errors read "Cannot `action` `path``after`: …". */
interface CallRequest {
  action: string;
  path: string;
  after?: string;
  abortSignal: AbortSignal | undefined;
  /** Needed for a call that has more arguments than a path and a signal. */
  dryRun?: DryRun;
}

/** Runs a guarded call. Its errors name the path as the caller wrote it, and not the resolved path. */
export async function runGuarded<T>(
  context: GuardContext,
  request: CallRequest,
  work: (call: GuardedCall) => Promise<T>,
): FileResult<T> {
  const { abortSignal } = request;
  let { path } = request;
  try {
    if (request.dryRun) await checkArguments(request.dryRun);
    // This also validates the path and the signal, and connects.
    path = unwrap(await context.enforcer.env.absolutePath(path, abortSignal));
    return ok(
      await work(new GuardedCall(context, await context.enforcer.resolvedPolicy(abortSignal), path, abortSignal)),
    );
  } catch (thrown) {
    return err(restateFileError(thrown, request.action, path, request.after));
  }
}
