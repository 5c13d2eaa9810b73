import type { ExecutionEnv, FileError, FileErrorCode, SymlinkChain } from "@execenv/core";
import { Denial } from "../verdict.ts";

/** The path is at fault, or a guard further in has refused it. */
const ABOUT_THE_PATH = new Set([
  "not_found",
  "not_directory",
  "permission_denied",
  "symlink_loop",
  "name_too_long",
  "path_changed",
  "policy_denied",
]);
/** The target was reached, and gave no answer. */
const BROKEN = new Set(["unknown", "not_supported", "invalid"]);

/** What `canonicalPath` said: the real path, why there is none, or nothing. */
export interface RealPath {
  path?: string;
  failure?: FileErrorCode;
}

/** The two questions that a guard asks of a target. One that could not be reached throws its own error. */
export class Resolver {
  readonly #env: ExecutionEnv;
  readonly #abortSignal: AbortSignal | undefined;

  constructor(env: ExecutionEnv, abortSignal: AbortSignal | undefined) {
    this.#env = env;
    this.#abortSignal = abortSignal;
  }

  /** Whether a link that was missed would stop the call, and not lead it elsewhere. */
  get hasBackstop(): boolean {
    return this.#env.supports("withoutSymlinks");
  }

  async realPath(path: string): Promise<RealPath> {
    const result = await this.#env.canonicalPath(path, this.#abortSignal);
    if (result.ok) return { path: result.value };
    const { code } = reached(result.error);
    if (ABOUT_THE_PATH.has(code)) return { failure: code };
    if (!this.#env.canonicalPathAuthoritative) return {};
    throw new Denial("unresolved", path, `The target's resolver gave no answer (${code}), so no path can be judged.`);
  }

  /** Nothing, if the call failed. */
  async chain(path: string): Promise<SymlinkChain | undefined> {
    const result = await this.#env.canonicalChain(path, this.#abortSignal);
    if (result.ok) return result.value;
    reached(result.error);
    return undefined;
  }
}

function reached(error: FileError): FileError {
  if (ABOUT_THE_PATH.has(error.code) || BROKEN.has(error.code)) return error;
  throw error;
}
