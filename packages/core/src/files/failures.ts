import { asSentence, detailsOf, explanationOf, toEnvError, withExplanation } from "../convert-errors.ts";
import { EnvError, FileError, type FileErrorCode } from "../errors.ts";
import { printable, show } from "../show.ts";

const EXPLANATIONS: Readonly<Record<string, string>> = {
  not_found: "no such file or folder",
  permission_denied: "permission denied",
  not_directory: "something that the path takes for a folder is not one",
  is_directory: "it is a folder",
  not_regular_file: "it is a FIFO, socket or device; use a command for those",
  already_exists: "something is already there",
  not_empty: "the folder is not empty",
  symlink_loop: "too many links, or a cycle of them",
  path_changed: "the path changed during the call, or passes through a link where none is allowed",
  name_too_long: "a name or the whole path is too long",
  no_space: "the disk or quota is full",
  read_only: "the file system is read-only",
  too_large: "it is over 256 MiB; use readStream, or read a part",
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

/** A verdict on a path, for a backend to throw. `defineEnv` adds the call and the path to `explanation`. */
export function fileFailure(code: FileErrorCode, explanation?: string): FileError {
  return new FileError(code, explanation ?? EXPLANATIONS[code] ?? code);
}

/** The code that a backend's failure has for the user, be it an `EnvError` or a system error. */
export function fileErrorCode(thrown: unknown): FileErrorCode {
  if (thrown instanceof EnvError) return thrown.code;
  const code = thrown instanceof Error && "code" in thrown ? String(thrown.code) : "";
  return (Object.hasOwn(SYSTEM_CODES, code) && SYSTEM_CODES[code]) || "unknown";
}

/** Whether a failure says that nothing is at the path. */
export function isAbsence(thrown: unknown): boolean {
  const code = fileErrorCode(thrown);
  return code === "not_found" || code === "not_directory";
}

/** Whether a failure is about the path, and not about reaching the target. */
export function isVerdict(thrown: unknown): boolean {
  return Object.hasOwn(EXPLANATIONS, fileErrorCode(thrown));
}

/** The error that a file call answers. `action` is a verb, such as "read", and `rest` follows the path. */
export function toFileError(thrown: unknown, action: string, path: unknown, rest: string = ""): FileError {
  const code = fileErrorCode(thrown);
  const error = toEnvError(thrown);
  const explanation = error === thrown ? explanationOf(error) : (EXPLANATIONS[code] ?? printable(error.message));
  const message = `Cannot ${action} ${show(path)}${rest}: ${asSentence(explanation)}`;
  const details = { ...detailsOf(error), path: typeof path === "string" ? path : "" };
  return withExplanation(new FileError(code, message, details), explanation);
}
