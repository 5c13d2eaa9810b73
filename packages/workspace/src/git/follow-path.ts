import type { ExecutionEnv } from "@execenv/core";
import { pathRulesOf, withAncestors } from "@execenv/core/internal";
import { ignorePathError } from "../tree/path-errors.ts";

/** The most symbolic links that Linux follows while resolving one path. */
const MAX_LINKS = 40;

/** The result of resolving a path. Every path in it is absolute, and only its last name can be a symbolic link. */
interface ResolvedPath {
  /** The final path, which need not exist. */
  resolved: string;
  /** The symbolic links that were followed. */
  links: string[];
  /** The first path component that does not exist, if any. */
  missing: string | undefined;
}

/** Resolves an absolute path as a write would. Unlike `canonicalPath`, it allows dangling links and missing folders. */
export async function followPath(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<ResolvedPath> {
  const paths = pathRulesOf(env);
  const split = (absolute: string): [string, string[]] => {
    const [top = absolute, ...below] = withAncestors(absolute, paths).reverse();
    return [top, below.map((folder) => paths.name(folder))];
  };
  const step = (folder: string, name: string): string =>
    name === "." ? folder : name === ".." ? paths.parent(folder) : paths.anchor(folder, name);

  let [resolved, names] = split(path);
  const lexical = names.reduce(step, resolved);
  if (ignorePathError(await env.canonicalPath(path, signal)) === lexical)
    return { resolved: lexical, links: [], missing: undefined };

  const links: string[] = [];
  let missing: string | undefined;
  for (let name = names.shift(); name !== undefined && links.length <= MAX_LINKS; name = names.shift()) {
    resolved = step(resolved, name);
    if (missing !== undefined && paths.contains(missing, resolved)) continue;
    const read = await env.readLink(resolved, signal);
    const target = ignorePathError(read);
    if (!read.ok && read.error.code === "not_found") missing ??= resolved;
    if (target === undefined) continue;
    links.push(resolved);
    const [top, targetNames] = split(paths.anchor(paths.parent(resolved), target));
    [resolved, names] = [top, [...targetNames, ...names]];
  }
  return { resolved, links, missing };
}
