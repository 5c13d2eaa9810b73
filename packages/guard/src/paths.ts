import { type PathRules, pathRules } from "@execenv/core";
import { decodeName, encodeName } from "@execenv/core/adapter";

/** A guard supports POSIX targets only. */
export const paths: PathRules = pathRules("posix");

/** Gives each byte sequence one string form. Escaped bytes can encode any character, as "\udcc3\udca9" does "é". */
export function canonicalEncoding(path: string): string {
  return /[\ud800-\udfff]/u.test(path) ? decodeName(encodeName(path)) : path;
}

/** The names between the slashes of a path. A trailing slash gives a last, empty name. */
export function namesOf(path: string): string[] {
  const names = path.replace(/^\//, "").split("/");
  return names.filter((name, index) => name !== "" || (index > 0 && index === names.length - 1));
}

/** Appends one name to a folder's path, applying `.` and `..`. It does not follow links. */
export function stepInto(folder: string, name: string): string {
  if (name === "" || name === ".") return folder;
  return name === ".." ? paths.parent(folder) : paths.anchor(folder, name);
}

/** Removes `.`, `..` and extra slashes from an absolute path, without looking at links. */
export function normalize(path: string): string {
  return namesOf(path).reduce(stepInto, "/");
}

/** Replaces the leading folder `from` of `path` with `to`. */
export function rebase(path: string, from: string, to: string): string {
  const rest = path.slice(from.length).replace(/^\/+/, "");
  return rest === "" ? to : paths.anchor(to, rest);
}
