import { type PathRules, pathRules } from "@execenv/core";
import { encodeName, hasRawBytes } from "@execenv/core/adapter";

/** Unlike `node:path`, these functions never remove `..`, whose meaning depends on symbolic links. */
export const paths: PathRules = pathRules("posix");

/** Converts a path for `node:fs`: to a Buffer if it contains bytes that are not valid UTF-8. */
export function fsPath(path: string): string | Buffer {
  return hasRawBytes(path) ? encodeName(path) : path;
}
