import { type ExecutionEnv, type PathRules, pathRules, unwrap } from "@execenv/core";
import { show, startsAtHome } from "@execenv/core/adapter";
import { Resolver } from "../resolve/resolver.ts";
import { type Route, trace } from "../resolve/trace.ts";
import { lineage, standardSpelling } from "../spelling.ts";
import { Denial } from "../verdict.ts";
import { findLinks } from "./find-links.ts";
import { looseNames, Pattern, splitPattern } from "./pattern.ts";
import type { Policy } from "./policy.ts";
import { Rulebook } from "./rulebook.ts";

const NAME_ANYWHERE = /^\*\*\/(\.?[\w-][\w.-]*)(?:\/|\/\*\*)?$/;

/** Finds a policy's paths on a connected env. What it finds stands, so that no later link moves a root. */
export async function bindPolicy(env: ExecutionEnv, policy: Policy): Promise<Rulebook> {
  const { roots, deny = [], readOnly = [] } = policy;
  const protectedRules = typeof readOnly === "boolean" ? [] : readOnly;
  const rules = pathRules(env.target?.pathStyle ?? "posix");
  const book = new Rulebook(rules, roots !== undefined);
  requireHome(env, [...(roots ?? []), ...deny, ...protectedRules], rules);

  const hasWildcards = [...deny, ...protectedRules].some((rule) => splitPattern(rule, rules).tail.length > 0);
  const links = new Set<string>();

  async function noteLinks(folder: string, deep: boolean): Promise<void> {
    if (hasWildcards) for (const link of await findLinks(env, folder, { deep })) links.add(link);
  }

  async function bindRoot(rule: string): Promise<void> {
    const { landing, aliases, obstacle, places } = await locate(env, rule, rules, true);
    book.addPassage(places);
    book.addWay(places, rule);
    if (obstacle) return;
    book.addRoot(landing, rule);
    if (rules.style === "win32") for (const alias of aliases) book.addRootSpelling(alias);
    for (const folder of lineage(landing, rules)) book.pinned.add(folder);
    await noteLinks(landing, true);
  }

  async function bindPattern(rule: string): Promise<Pattern[]> {
    const { base, tail } = splitPattern(rule, rules);
    if (base === undefined) return [new Pattern(rule, [], tail)];
    return bindPath(rule, base, tail);
  }

  async function bindPath(rule: string, base: string, tail: string[]): Promise<Pattern[]> {
    const { landing, aliases, places } = await locate(env, base, rules, true);
    book.addWay(places, rule);
    book.addSearched(places, rule);
    return [...new Set([...aliases, landing])].map((path) => new Pattern(rule, looseNames(path, rules), tail));
  }

  /** A link that a wildcard matches counts as if the rule had spelled it out, which covers what it leads to. */
  async function withLinkTargets(patterns: Pattern[]): Promise<Pattern[]> {
    const targets = [...links].flatMap((link) => {
      const names = looseNames(link, rules);
      const match = patterns.find((pattern) => pattern.covers(names) && !pattern.covers(names.slice(0, -1)));
      return match ? [bindPath(match.rule, link, [])] : [];
    });
    return patterns.concat(...(await Promise.all(targets)));
  }

  // A relative path or `~` is not the caller's detour, even if a root is spelled otherwise.
  const anchors = roots ? [env.cwd, ...(env.homeDir === undefined ? [] : [env.homeDir])] : [];
  const [denied, frozen] = await Promise.all([
    Promise.all(deny.map(bindPattern)),
    Promise.all(protectedRules.map(bindPattern)),
    ...(roots ?? []).map(bindRoot),
    ...anchors.map(async (path) => book.addPassage((await locate(env, path, rules, true)).places)),
    roots || !hasWildcards
      ? undefined
      : locate(env, env.cwd, rules, true).then(({ landing }) => noteLinks(landing, false)),
  ]);
  book.deniedNames.push(...deny.flatMap((rule) => NAME_ANYWHERE.exec(rule)?.[1] ?? []));
  book.deny.push(...(await withLinkTargets(denied.flat())));
  book.readOnly.push(...(await withLinkTargets(frozen.flat())));
  return book;
}

/** Makes a root of a temporary path that the env has just created, unless a rule covers it. */
export async function admitTemporary(env: ExecutionEnv, book: Rulebook, path: string): Promise<void> {
  const { landing, places } = await locate(env, path, book.rules, false);
  book.requireNotDenied(landing);
  book.requireNotReadOnly(landing);
  book.addPassage(places.slice(0, -1));
  book.addRoot(landing, undefined);
}

async function locate(
  env: ExecutionEnv,
  path: string,
  rules: PathRules,
  followLast: boolean,
): Promise<Route & { places: string[] }> {
  const places: string[] = [];
  const route = await trace(standardSpelling(unwrap(await env.absolutePath(path))), {
    resolver: new Resolver(env, undefined),
    rules,
    pinned: new Set(),
    followLast,
    watcher: { place: (place) => void places.push(place), link: () => {} },
  });
  return { ...route, places: places.flatMap((place) => lineage(place, rules).reverse()) };
}

function requireHome(env: ExecutionEnv, written: readonly string[], rules: PathRules): void {
  const rule = env.homeDir === undefined ? written.find((each) => startsAtHome(each, rules)) : undefined;
  if (rule === undefined) return;
  const remedy = "Set the env's homeDir option, or write the rule as an absolute path.";
  throw new Denial("no_home", rule, `The rule ${show(rule)} cannot be read, as the env has no home. ${remedy}`, rule);
}
