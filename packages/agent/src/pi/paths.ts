import { fileURLToPath } from "node:url";
import { type ExecutionEnv, type PathRules, unwrap } from "@execenv/core";
import { startsAtHome } from "@execenv/core/adapter";
import { pathRulesOf } from "@execenv/core/internal";

/** Resolves a path as pi does: unlike the env, it collapses `.` and `..`, and accepts `file://` URLs. */
export async function resolvePath(env: ExecutionEnv, cwd: string, given: string): Promise<string> {
  const rules = pathRulesOf(env);
  const path = given.startsWith("file:///") ? fileURLToPath(given, { windows: rules.style === "win32" }) : given;
  return normalize(rules, startsAtHome(path, rules) ? unwrap(await env.absolutePath(path)) : rules.anchor(cwd, path));
}

/** Joins paths and collapses `.` and `..`, because pi finds a parent folder by joining `..`. */
export function joinPath(rules: PathRules, parts: readonly string[]): string {
  return normalize(rules, parts.filter((part) => part !== "").join("/"));
}

function normalize(rules: PathRules, path: string): string {
  let root = rules.isAbsolute(path) ? path : "";
  while (root !== "" && rules.parent(root) !== root) root = rules.parent(root);
  const windows = rules.style === "win32";
  const kept: string[] = [];
  for (const name of path.slice(root.length).split(windows ? /[\\/]/ : "/")) {
    if (name === "" || name === ".") continue;
    if (name === ".." && kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (name !== ".." || root === "") kept.push(name);
  }
  const below = kept.join(windows ? "\\" : "/");
  if (root === "") return below || ".";
  return below === "" ? root : rules.anchor(root, below);
}
