import type { PathRules } from "@execenv/core";
import { decodeName, encodeName } from "@execenv/core/adapter";

/** The one way to write a path's bytes. Escaped bytes can spell any character, as "\udcc3\udca9" does "é". */
export function standardSpelling(path: string): string {
  return /[\ud800-\udfff]/u.test(path) ? decodeName(encodeName(path)) : path;
}

/** The parts between separators. A trailing separator gives a last, empty one. */
export function namesOf(relative: string, rules: PathRules): string[] {
  const names = relative.split(rules.style === "win32" ? /[\\/]/ : "/");
  return names.filter((name, index) => name !== "" || (index > 0 && index === names.length - 1));
}

/** An absolute path as its root and its names. */
export function split(path: string, rules: PathRules): { root: string; names: string[] } {
  const root = rules.style === "posix" ? "/" : (lineage(path, rules).at(-1) ?? path);
  return { root, names: namesOf(path.slice(root.length), rules) };
}

/** An absolute path and each folder above it, the root last. */
export function lineage(path: string, rules: PathRules): string[] {
  const paths: string[] = [];
  for (let current = rules.trim(path); current !== paths.at(-1); current = rules.parent(current)) paths.push(current);
  return paths;
}

/** Where a name leads from a folder, if it is no link. */
export function stepInto(folder: string, name: string, rules: PathRules): string {
  if (name === "" || name === ".") return folder;
  return name === ".." ? rules.parent(folder) : rules.anchor(folder, name);
}

/** An absolute path as it reads: without `.`, `..` and spare separators, and with no regard to links. */
export function fold(path: string, rules: PathRules): string {
  const { root, names } = split(path, rules);
  return names.reduce((folder, name) => stepInto(folder, name, rules), root);
}

/** The form in which two folded spellings of one path are equal. */
export function keyOf(path: string, rules: PathRules): string {
  if (rules.style === "posix") return path;
  return path
    .replaceAll("/", "\\")
    .toUpperCase()
    .replace(/^\\\\\?\\UNC\\/, "\\\\")
    .replace(/^\\\\\?\\|\\$/g, "");
}

/** `path`, which is spelled below the folder `from`, spelled below `to`. */
export function rebase(path: string, from: string, to: string, rules: PathRules): string {
  const rest = path.slice(from.length).replace(rules.style === "win32" ? /^[\\/]+/ : /^\/+/, "");
  return rest === "" ? to : rules.anchor(to, rest);
}
