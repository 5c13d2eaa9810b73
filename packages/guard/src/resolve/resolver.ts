import type { ExecutionEnv, FileError, FileErrorCode, SymlinkChain } from "@execenv/core";
import { Denial } from "../verdict.ts";

/** Errors that are about the path itself. `policy_denied` comes from an inner guard. */
const ABOUT_THE_PATH = new Set([
  "not_found",
  "not_directory",
  "permission_denied",
  "symlink_loop",
  "name_too_long",
  "path_changed",
  "policy_denied",
]);
/** Errors which mean that the target responded, but could not resolve the path. */
const RESOLVER_FAILED = new Set(["unknown", "not_supported", "invalid"]);

/** The result of `canonicalPath`: the real path, or the error about the path. It is empty if the call is not usable. */
export interface RealPath {
  path?: string;
  failure?: FileErrorCode;
}

/** Makes the two calls by which a guard resolves paths. Connection errors are thrown. */
export class Resolver {
  readonly #env: ExecutionEnv;
  readonly #abortSignal: AbortSignal | undefined;

  constructor(env: ExecutionEnv, abortSignal: AbortSignal | undefined) {
    this.#env = env;
    this.#abortSignal = abortSignal;
  }

  /** Whether a link that the guard has missed would fail the final call, as `withoutSymlinks` ensures. */
  get failsOnMissedLink(): boolean {
    return this.#env.supports("withoutSymlinks");
  }

  async realPath(path: string): Promise<RealPath> {
    const result = await this.#env.canonicalPath(path, this.#abortSignal);
    if (result.ok) return { path: result.value };
    const { code } = throwIfUnreachable(result.error);
    if (ABOUT_THE_PATH.has(code)) return { failure: code };
    if (!this.#env.canonicalPathAuthoritative) return {};
    throw new Denial("unresolved", path, `The target's resolver gave no answer (${code}), so no path can be checked.`);
  }

  /** `undefined` if the target could not resolve the chain. */
  async chain(path: string): Promise<SymlinkChain | undefined> {
    const result = await this.#env.canonicalChain(path, this.#abortSignal);
    if (result.ok) return result.value;
    throwIfUnreachable(result.error);
    return undefined;
  }
}

function throwIfUnreachable(error: FileError): FileError {
  if (ABOUT_THE_PATH.has(error.code) || RESOLVER_FAILED.has(error.code)) return error;
  throw error;
}
