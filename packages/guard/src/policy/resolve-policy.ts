import { type ExecutionEnv, unwrap } from "@execenv/core";
import { show, startsAtHome } from "@execenv/core/adapter";
import { withAncestors } from "@execenv/core/internal";
import { canonicalEncoding, paths } from "../paths.ts";
import { type ResolvedPath, resolvePath } from "../resolve/resolve-path.ts";
import { Denial } from "../verdict.ts";
import { findLinks } from "./find-links.ts";
import { caseFoldedNames, Pattern, splitPattern } from "./pattern.ts";
import type { Policy } from "./policy.ts";
import { ResolvedPolicy } from "./resolved-policy.ts";

/** Matches a rule for one literal name at any depth, and captures the name. */
const NAME_ANYWHERE = /^\*\*\/(\.?[\w-][\w.-]*)(?:\/|\/\*\*)?$/;

/** Resolves a policy's paths on a connected env. This is done once, so that a link created later cannot move a root. */
export async function resolvePolicy(env: ExecutionEnv, options: Policy): Promise<ResolvedPolicy> {
  const { roots, deny = [], readOnly = [] } = options;
  const readOnlyRules = typeof readOnly === "boolean" ? [] : readOnly;
  const policy = new ResolvedPolicy(roots !== undefined);
  requireHome(env, [...(roots ?? []), ...deny, ...readOnlyRules]);

  const hasWildcards = [...deny, ...readOnlyRules].some((rule) => splitPattern(rule).tail.length > 0);
  const links = new Set<string>();

  async function collectLinks(folder: string, deep: boolean): Promise<void> {
    if (hasWildcards) for (const link of await findLinks(env, folder, { deep })) links.add(link);
  }

  async function resolveRoot(rule: string): Promise<void> {
    const { landing, failure, visited } = await locate(env, rule);
    policy.allowPassingThrough(visited);
    policy.addRulePaths(visited, rule);
    if (failure) return;
    policy.addRoot(landing, rule);
    for (const folder of withAncestors(landing, paths)) policy.rootFolders.add(folder);
    await collectLinks(landing, true);
  }

  async function resolvePattern(rule: string): Promise<Pattern[]> {
    const { base, tail } = splitPattern(rule);
    if (base === undefined) return [new Pattern(rule, [], tail)];
    return resolveBase(rule, base, tail);
  }

  async function resolveBase(rule: string, base: string, tail: string[]): Promise<Pattern[]> {
    const { landing, aliases, visited } = await locate(env, base);
    policy.addRulePaths(visited, rule);
    policy.addRuleFolders(visited, rule);
    return [...new Set([...aliases, landing])].map((path) => new Pattern(rule, caseFoldedNames(path), tail));
  }

  /** Adds a pattern for the target of each link that a wildcard matches, so that the rule covers that target too. */
  async function withLinkTargets(patterns: Pattern[]): Promise<Pattern[]> {
    const targets = [...links].flatMap((link) => {
      const names = caseFoldedNames(link);
      const match = patterns.find((pattern) => pattern.covers(names) && !pattern.covers(names.slice(0, -1)));
      return match ? [resolveBase(match.rule, link, [])] : [];
    });
    return patterns.concat(...(await Promise.all(targets)));
  }

  // The paths of `cwd` and the home may always be passed through, since the caller did not choose how they are written.
  const anchors = roots ? [env.cwd, ...(env.homeDir === undefined ? [] : [env.homeDir])] : [];
  const [denied, readOnlyPatterns] = await Promise.all([
    Promise.all(deny.map(resolvePattern)),
    Promise.all(readOnlyRules.map(resolvePattern)),
    ...(roots ?? []).map(resolveRoot),
    ...anchors.map(async (path) => policy.allowPassingThrough((await locate(env, path)).visited)),
    roots || !hasWildcards ? undefined : locate(env, env.cwd).then(({ landing }) => collectLinks(landing, false)),
  ]);
  policy.deniedNames.push(...deny.flatMap((rule) => NAME_ANYWHERE.exec(rule)?.[1] ?? []));
  policy.deny.push(...(await withLinkTargets(denied.flat())));
  policy.readOnly.push(...(await withLinkTargets(readOnlyPatterns.flat())));
  return policy;
}

/** Adds a temporary path that the env has just created to the roots. Throws if a rule covers it. */
export async function addTemporaryRoot(env: ExecutionEnv, policy: ResolvedPolicy, path: string): Promise<void> {
  const { landing, visited } = await locate(env, path, false);
  policy.requireNotDenied(landing);
  policy.requireNotReadOnly(landing);
  policy.allowPassingThrough(visited.slice(0, -1));
  policy.addRoot(landing, undefined);
}

/** Resolves a path of the policy. `visited` has every path on the way, each after its ancestors. */
async function locate(
  env: ExecutionEnv,
  path: string,
  followLast = true,
): Promise<ResolvedPath & { visited: string[] }> {
  const visited: string[] = [];
  const onEnter = (each: string): void => void visited.push(...withAncestors(each, paths).reverse());
  const absolute = canonicalEncoding(unwrap(await env.absolutePath(path)));
  return { ...(await resolvePath(absolute, { env, rootFolders: new Set(), followLast, onEnter })), visited };
}

function requireHome(env: ExecutionEnv, written: readonly string[]): void {
  const rule = env.homeDir === undefined ? written.find((each) => startsAtHome(each, paths)) : undefined;
  if (rule === undefined) return;
  const remedy = "Set the env's homeDir option, or write the rule as an absolute path.";
  throw new Denial("no_home", rule, `The rule ${show(rule)} cannot be read, as the env has no home. ${remedy}`, rule);
}
