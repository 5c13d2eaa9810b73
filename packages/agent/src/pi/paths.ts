import { fileURLToPath } from "node:url";
import { type ExecutionEnv, type PathRules, pathRules, unwrap } from "@execenv/core";
import { startsAtHome } from "@execenv/core/adapter";

export function rulesOf(env: ExecutionEnv): PathRules {
  return pathRules(env.target?.pathStyle ?? "posix");
}

/** An absolute path as pi spells it: unlike the env, it folds `.` and `..`, and takes `file://` URLs. */
export async function resolvePath(env: ExecutionEnv, cwd: string, given: string): Promise<string> {
  const rules = rulesOf(env);
  const path = given.startsWith("file:///") ? fileURLToPath(given, { windows: rules.style === "win32" }) : given;
  return fold(rules, startsAtHome(path, rules) ? unwrap(await env.absolutePath(path)) : rules.anchor(cwd, path));
}

/** pi finds a parent by joining `..`, so this folds too. */
export function joinPath(rules: PathRules, parts: readonly string[]): string {
  return fold(rules, parts.filter((part) => part !== "").join("/"));
}

function fold(rules: PathRules, path: string): string {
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
