import type { FileError, Result } from "@execenv/core";
import type { Budget } from "../budget.ts";

const MISSING_CODES = new Set(["not_found", "not_directory"]);
const PATH_ERROR_CODES = new Set([
  ...MISSING_CODES,
  "permission_denied",
  "policy_denied",
  "is_directory",
  "not_regular_file",
  "symlink_loop",
  "path_changed",
  "name_too_long",
  "too_large",
  "invalid",
  "unknown",
]);

/** Rethrows an error that is not specific to one path, such as a lost connection. */
export function throwUnlessPathError(error: FileError): void {
  if (!PATH_ERROR_CODES.has(error.code)) throw error;
}

/** Returns the value, or `undefined` for an error that is specific to the path. Throws any other error. */
export function ignorePathError<T>(result: Result<T, FileError>): T | undefined {
  if (result.ok) return result.value;
  throwUnlessPathError(result.error);
  return undefined;
}

/** Records a path error in the budget, unless the path was deleted after the listing. Throws any other error. */
export function recordUnreadable(budget: Budget, relativePath: string, error: FileError): void {
  throwUnlessPathError(error);
  if (!MISSING_CODES.has(error.code)) budget.skipPath(relativePath, error.code);
}
