import type { FileError, FileErrorCode } from "@execenv/core";
import { fileFailure, printable } from "@execenv/core/adapter";
import type { Reply } from "../protocol/request.ts";

/** The error messages of glibc, musl, Bionic, the BSDs and the shells. Every tool prints them at the end of a line. */
const ERROR_PATTERNS: readonly (readonly [RegExp, FileErrorCode])[] = [
  [/: (No such file( or directory)?|Directory nonexistent|nonexistent directory)$/i, "not_found"],
  [/: (Permission denied|Operation not permitted)$/, "permission_denied"],
  [/: Not a directory$/, "not_directory"],
  [/[:'] Is a directory$/i, "is_directory"],
  [/: (File exists|cannot overwrite existing file)$/, "already_exists"],
  [/: Directory not empty$/, "not_empty"],
  [/: (Too many levels of symbolic links|Symbolic link loop|Too many symbolic links encountered)$/, "symlink_loop"],
  [/: (File ?name too long|Argument list too long)$/, "name_too_long"],
  [/: (No space left on device|(Dis[ck] q|Q)uota exceeded)$/, "no_space"],
  [/: Read-only file system$/, "read_only"],
  [/: File too large$/, "too_large"],
  [/: Invalid argument$/, "invalid"],
];

/** The codes that the shell function `fail` can print which are not `FileErrorCode`s. */
const ENGINE_ERRORS: Readonly<Record<string, () => FileError>> = {
  not_link: () => fileFailure("invalid", "it is not a link"),
  inside_itself: () => fileFailure("invalid", "a folder cannot move into itself"),
  incomplete: () =>
    fileFailure("unknown", "the temporary copy of the new content was cut short or removed, so nothing was replaced"),
  cannot_open: () =>
    fileFailure("not_supported", "it cannot be opened to check that it is not a link; use chmod in a command"),
  no_process_list: () => fileFailure("unknown", "the target's processes could not be listed"),
};

/** Returns the reply's stdout, or throws its error if the request failed. */
export function outputOf(reply: Reply): Buffer {
  if (reply.status !== 0) throw failureOf(reply);
  return reply.stdout;
}

/**
 * The error of a failed request. It is parsed from the last line of stderr, since a file name with a newline can imitate
 * any earlier line. If that line has the code `secondary`, an earlier error with another code is preferred as the cause.
 */
export function failureOf({ stderr, status }: Reply, secondary?: FileErrorCode): FileError {
  const lines = linesOf(stderr);
  const last = lines.at(-1) ?? "";
  const isCause = (line: string): boolean => ![undefined, secondary].includes(codeOf(line));
  const line = (secondary && codeOf(last) === secondary && lines.findLast(isCause)) || last;
  const engineCode = /^execenv: (\w+)$/.exec(line)?.[1];
  if (engineCode !== undefined) return ENGINE_ERRORS[engineCode]?.() ?? fileFailure(engineCode);
  const code = codeOf(line);
  return code
    ? fileFailure(code)
    : fileFailure("unknown", printable(line.slice(-500)) || `a tool failed with ${status}`);
}

export function allErrorsAreNotFound({ stderr }: Reply): boolean {
  const lines = linesOf(stderr);
  return lines.length > 0 && lines.every((line) => codeOf(line) === "not_found");
}

function linesOf(stderr: string): string[] {
  return stderr.split("\n").filter((line) => line !== "");
}

function codeOf(line: string): FileErrorCode | undefined {
  return ERROR_PATTERNS.find(([pattern]) => pattern.test(line))?.[1];
}
