import { asSentence, detailsOf, explanationOf, toEnvError, withExplanation } from "../convert-errors.ts";
import { EnvError, FileError, type FileErrorCode } from "../errors.ts";
import { printable, show } from "../show.ts";

const EXPLANATIONS: Readonly<Record<string, string>> = {
  not_found: "not found",
  permission_denied: "permission denied",
  not_directory: "not a directory",
  is_directory: "is a directory",
  not_regular_file: "not a regular file; use a command for a FIFO, socket or device",
  already_exists: "already exists",
  not_empty: "directory not empty",
  symlink_loop: "too many levels of symbolic links",
  path_changed: "the path changed during the call, or passes through a link where none is allowed",
  name_too_long: "file name too long",
  no_space: "no space left on device, or disk quota exceeded",
  read_only: "read-only file system",
  too_large: "file too large: it is over 256 MiB; use readStream, or read a part",
};

const SYSTEM_CODES: Readonly<Record<string, FileErrorCode>> = {
  ENOENT: "not_found",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  ENOTDIR: "not_directory",
  EISDIR: "is_directory",
  ENXIO: "not_regular_file",
  EEXIST: "already_exists",
  ENOTEMPTY: "not_empty",
  ELOOP: "symlink_loop",
  ENAMETOOLONG: "name_too_long",
  ENOSPC: "no_space",
  EDQUOT: "no_space",
  EROFS: "read_only",
  EFBIG: "too_large",
  EINVAL: "invalid",
};

/** An error about a path, for a backend to throw. `defineEnv` puts the call and the path before `explanation`. */
export function fileFailure(code: FileErrorCode, explanation?: string): FileError {
  return new FileError(code, explanation ?? EXPLANATIONS[code] ?? code);
}

/** The error code that the user will see for what a backend threw: an `EnvError` or a system error. */
export function fileErrorCode(thrown: unknown): FileErrorCode {
  if (thrown instanceof EnvError) return thrown.code;
  const code = thrown instanceof Error && "code" in thrown ? String(thrown.code) : "";
  return (Object.hasOwn(SYSTEM_CODES, code) && SYSTEM_CODES[code]) || "unknown";
}

/** Whether an error means that nothing exists at the path. */
export function isMissing(thrown: unknown): boolean {
  const code = fileErrorCode(thrown);
  return code === "not_found" || code === "not_directory";
}

/** Whether an error is about the path, such as `permission_denied`, and not about the connection to the target. */
export function isPathError(thrown: unknown): boolean {
  return Object.hasOwn(EXPLANATIONS, fileErrorCode(thrown));
}

/** Converts anything that was thrown to a `FileError` that reads "Cannot `action` `path``rest`: …". */
export function toFileError(thrown: unknown, action: string, path: unknown, rest: string = ""): FileError {
  const code = fileErrorCode(thrown);
  const error = toEnvError(thrown);
  const explanation = error === thrown ? error.message : (EXPLANATIONS[code] ?? printable(error.message));
  const message = `Cannot ${action} ${show(path)}${rest}: ${asSentence(explanation)}`;
  const details = { ...detailsOf(error), path: typeof path === "string" ? path : "" };
  return withExplanation(new FileError(code, message, details), explanation);
}

/** `toFileError` for a wrapper: the `FileError` of an inner call gets the wrapper's action and path in place of its own. */
export function restateFileError(thrown: unknown, action: string, path: unknown, rest?: string): FileError {
  const bare = thrown instanceof FileError && new EnvError(thrown.code, explanationOf(thrown), detailsOf(thrown));
  return toFileError(bare || thrown, action, path, rest);
}
