import type { FileError, Result } from "@execenv/core";
import type { Budget } from "../budget.ts";

const GONE = new Set(["not_found", "not_directory"]);
const ABOUT_THE_PATH = new Set([
  ...GONE,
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

/** Throws an error that is no verdict on one path, such as a lost connection. */
export function requireVerdict(error: FileError): void {
  if (!ABOUT_THE_PATH.has(error.code)) throw error;
}

/** The value, or `undefined` if the failure concerns only that path. Any other is thrown. */
export function ifAnswered<T>(result: Result<T, FileError>): T | undefined {
  if (result.ok) return result.value;
  requireVerdict(result.error);
  return undefined;
}

/** Goes on without a path that cannot be read. One that has vanished since it was listed is no loss. */
export function leaveOut(budget: Budget, relativePath: string, error: FileError): void {
  requireVerdict(error);
  if (!GONE.has(error.code)) budget.skip(relativePath, error.code);
}
