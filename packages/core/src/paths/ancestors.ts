import type { PathRules } from "./rules.ts";

/** An absolute path and each folder above it, with the file system's root last. */
export function withAncestors(path: string, paths: PathRules): string[] {
  const found: string[] = [];
  for (let current = paths.trim(path); current !== found.at(-1); current = paths.parent(current)) found.push(current);
  return found;
}
