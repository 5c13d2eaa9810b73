import type { ExecutionEnv, FileError, FileErrorCode } from "@execenv/core";
import { Denial } from "../verdict.ts";

/** Errors that are about the path itself. `policy_denied` comes from an inner guard. */
const PATH_ERRORS = new Set([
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

/** Calls `canonicalPath`. Connection errors are thrown. */
export async function queryRealPath(env: ExecutionEnv, path: string, abortSignal?: AbortSignal): Promise<RealPath> {
  const result = await env.canonicalPath(path, abortSignal);
  if (result.ok) return { path: result.value };
  const { code } = result.error;
  throwIfUnreachable(result.error);
  if (PATH_ERRORS.has(code)) return { failure: code };
  if (!env.canonicalPathAuthoritative) return {};
  throw new Denial("unresolved", path, `The target's resolver gave no answer (${code}), so no path can be checked.`);
}

/** Rethrows an error that is not the target's response, such as a lost connection. */
export function throwIfUnreachable(error: FileError): void {
  if (!PATH_ERRORS.has(error.code) && !RESOLVER_FAILED.has(error.code)) throw error;
}
