import { type ExecutionEnv, type PathRules, pathRules } from "@execenv/core";
import { ifAnswered } from "../tree/failures.ts";

/** Linux's bound for one path. */
const MAX_LINKS = 40;

/** Where a path leads. All of its paths are absolute and free of links, but for their last name. */
interface Route {
  /** It need not exist. */
  landing: string;
  links: string[];
  /** The first place on the way that does not exist. */
  missing: string | undefined;
}

export function pathRulesOf(env: ExecutionEnv): PathRules {
  return pathRules(env.target?.pathStyle ?? "posix");
}

/** An absolute path and each folder above it, the topmost last. */
export function withParents(path: string, paths: PathRules): string[] {
  const all: string[] = [];
  for (let current = paths.trim(path); current !== all.at(-1); current = paths.parent(current)) all.push(current);
  return all;
}

/** Follows an absolute path as a write would, also through links that dangle and folders that are missing. */
export async function followPath(env: ExecutionEnv, path: string, signal: AbortSignal): Promise<Route> {
  const paths = pathRulesOf(env);
  const split = (absolute: string): [string, string[]] => {
    const [top = absolute, ...below] = withParents(absolute, paths).reverse();
    return [top, below.map((place) => paths.name(place))];
  };
  const step = (folder: string, name: string): string =>
    name === "." ? folder : name === ".." ? paths.parent(folder) : paths.anchor(folder, name);

  let [landing, names] = split(path);
  const asItReads = names.reduce(step, landing);
  if (ifAnswered(await env.canonicalPath(path, signal)) === asItReads)
    return { landing: asItReads, links: [], missing: undefined };

  const links: string[] = [];
  let missing: string | undefined;
  for (let name = names.shift(); name !== undefined && links.length <= MAX_LINKS; name = names.shift()) {
    landing = step(landing, name);
    if (missing !== undefined && paths.contains(missing, landing)) continue;
    const read = await env.readLink(landing, signal);
    const target = ifAnswered(read);
    if (!read.ok && read.error.code === "not_found") missing ??= landing;
    if (target === undefined) continue;
    links.push(landing);
    const [top, way] = split(paths.anchor(paths.parent(landing), target));
    [landing, names] = [top, [...way, ...names]];
  }
  return { landing, links, missing };
}
