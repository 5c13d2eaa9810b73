import type { FileError, FileErrorCode } from "@execenv/core";
import { fileFailure, printable } from "@execenv/core/adapter";
import type { Reply } from "../protocol/request.ts";

/** How glibc, musl, Bionic, the BSDs and the shells word each error. Every tool ends its line with those words. */
const WORDINGS: readonly (readonly [RegExp, FileErrorCode])[] = [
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

/** What the engine's own `fail` can say beside the contract's codes. */
const OWN_FAILURES: Readonly<Record<string, () => FileError>> = {
  not_link: () => fileFailure("invalid", "it is not a link"),
  inside_itself: () => fileFailure("invalid", "a folder cannot move into itself"),
  incomplete: () => fileFailure("unknown", "the staged content was cut short or removed, so nothing was replaced"),
  not_holdable: () =>
    fileFailure(
      "not_supported",
      "a shell must open it to be sure that it is no link, and cannot; use chmod in a command",
    ),
  no_process_list: () => fileFailure("unknown", "the target's processes could not be listed"),
};

/** The reply's output, if it succeeded. */
export function outputOf(reply: Reply): Buffer {
  if (reply.status !== 0) throw failureOf(reply);
  return reply.stdout;
}

/**
 * Why a request failed. Only the last line is believed, since a file's name can forge the end of any other. A tool that
 * goes on after errors can have those that merely follow from another passed over.
 */
export function failureOf({ stderr, status }: Reply, passOver?: FileErrorCode): FileError {
  const lines = linesOf(stderr);
  const last = lines.at(-1) ?? "";
  const cause = (line: string): boolean => ![undefined, passOver].includes(codeOf(line));
  const line = (passOver && codeOf(last) === passOver && lines.findLast(cause)) || last;
  const own = /^execenv: (\w+)$/.exec(line)?.[1];
  if (own !== undefined) return OWN_FAILURES[own]?.() ?? fileFailure(own);
  const code = codeOf(line);
  return code
    ? fileFailure(code)
    : fileFailure("unknown", printable(line.slice(-500)) || `a tool failed with ${status}`);
}

/** Whether all that a listing complained of is entries that went away while it ran. */
export function onlyVanished({ stderr }: Reply): boolean {
  const lines = linesOf(stderr);
  return lines.length > 0 && lines.every((line) => codeOf(line) === "not_found");
}

function linesOf(stderr: string): string[] {
  return stderr.split("\n").filter((line) => line !== "");
}

function codeOf(line: string): FileErrorCode | undefined {
  return WORDINGS.find(([wording]) => wording.test(line))?.[1];
}
