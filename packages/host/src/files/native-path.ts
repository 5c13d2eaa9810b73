import { type PathRules, pathRules } from "@execenv/core";
import { encodeName, hasRawBytes } from "@execenv/core/adapter";

/** Unlike `node:path`, these rules never fold `..`, which only the kernel can resolve. */
export const paths: PathRules = pathRules("posix");

/** A path as `node:fs` takes it without losing a byte. */
export function native(path: string): string | Buffer {
  return hasRawBytes(path) ? encodeName(path) : path;
}
