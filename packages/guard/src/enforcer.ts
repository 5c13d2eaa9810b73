import { EnvError, type ExecutionEnv, type FileSystem } from "@execenv/core";
import { fileFailure, untilAborted } from "@execenv/core/adapter";
import { canonicalEncoding, normalize } from "./paths.ts";
import type { Policy } from "./policy/policy.ts";
import { resolvePolicy } from "./policy/resolve-policy.ts";
import type { ResolvedPolicy } from "./policy/resolved-policy.ts";
import { type ResolvedPath, resolvePath } from "./resolve/resolve-path.ts";
import { Denial } from "./verdict.ts";

/** What a call does with a path. `pass` only resolves it, which is also allowed for the folders above a root. */
export type Access = "pass" | "read" | "write";

interface PermitOptions {
  access: Access;
  followLast: boolean;
  /** True for calls of the guarded env's `withoutSymlinks()`. */
  refuseLinks?: boolean | undefined;
  abortSignal: AbortSignal | undefined;
}

/** Thrown for a path such as `missing/../file`, so that a write can create `missing` and try again. */
export class MissingFolder extends EnvError {
  readonly folder: string;

  constructor(folder: string) {
    super("not_found", fileFailure("not_found").message);
    this.folder = folder;
  }
}

/** Applies one policy to one env. Its methods throw a `Denial`, or the error that the unguarded call would have had. */
export class Enforcer {
  readonly env: ExecutionEnv;
  readonly #options: Policy;
  #resolving: Promise<ResolvedPolicy> | undefined;

  constructor(env: ExecutionEnv, options: Policy) {
    this.env = env;
    this.#options = options;
  }

  /** The file system for allowed calls. It refuses links, unless the env cannot and the policy accepts that. */
  get files(): FileSystem {
    return this.#options.checkThenAct && !this.env.supports("withoutSymlinks") ? this.env : this.env.withoutSymlinks();
  }

  /** Resolves the policy's paths on the connected target, once. After a failure, the next call tries again. */
  resolvedPolicy(abortSignal: AbortSignal | undefined): Promise<ResolvedPolicy> {
    if (this.env.target?.pathStyle === "win32") {
      throw new EnvError("not_supported", "A guard needs a target with POSIX paths. On Windows, use an env in WSL.");
    }
    if (!this.env.supports("withoutSymlinks") && !this.#options.checkThenAct) {
      const risk = "This env has no withoutSymlinks, so a link that appears during a call could lead it elsewhere.";
      throw new Denial("unpinned", this.env.cwd, `${risk} To accept that, set checkThenAct in the policy.`);
    }
    this.#resolving ??= resolvePolicy(this.env, this.#options).catch((thrown: unknown) => {
      this.#resolving = undefined;
      throw thrown;
    });
    return untilAborted(this.#resolving, abortSignal);
  }

  requireWritable(path: string): void {
    if (this.#options.readOnly === true) throw new Denial("read_only", path, "The policy makes everything read-only.");
  }

  /** Resolves an absolute path. Throws unless the policy allows it as written, at every link, and where it ends. */
  async permit(policy: ResolvedPolicy, given: string, options: PermitOptions): Promise<ResolvedPath> {
    const path = canonicalEncoding(given);
    const { access, followLast, refuseLinks, abortSignal } = options;
    const checkRules = (name: string): void => {
      policy.requireNotDenied(name);
      if (access !== "write") return;
      policy.requireNotReadOnly(name);
      policy.requireNoTemporaryName(name);
    };
    const normalized = normalize(path);
    if (access === "write") this.requireWritable(normalized);
    checkRules(normalized);
    if (refuseLinks && normalized === path && policy.rootOf(path)) {
      return { landing: path, callPath: path, aliases: [], endsInLink: false };
    }

    const resolved = await resolvePath(path, {
      env: this.env,
      rootFolders: policy.rootFolders,
      followLast,
      abortSignal,
      onEnter: (each) => policy.requirePassable(each),
      onLink(alias) {
        if (refuseLinks) throw fileFailure("path_changed");
        checkRules(alias);
      },
    });
    const { landing, failure } = resolved;
    checkRules(landing);
    if (access !== "pass") policy.requireInside(landing);
    if (failure?.code === "unresolved") {
      const causes = "permission denied on a folder, a name is too long, or there are too many links";
      throw new Denial("unresolved", failure.at, `The path cannot be resolved: ${causes}.`);
    }
    if (failure?.code === "not_found" && failure.isCreatedByWrite) throw new MissingFolder(failure.at);
    if (failure) throw fileFailure(refuseLinks && failure.code === "symlink_loop" ? "path_changed" : failure.code);
    return resolved;
  }
}
