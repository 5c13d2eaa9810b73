import { type ExecutionEnv, pathRules } from "@execenv/core";
import { fold } from "./spelling.ts";

/**
 * Every absolute path that a bare `cd target` in the env's `cwd` may enter, in the order that a shell tries them. It
 * does no I/O, and follows no link. `target` is one word, after quotes and variables but before `~`.
 *
 * It is `"unknown"` if that rests on what the env does not know: an unread `cdPath`, `cwd` or home, `-`, or `~user`.
 */
export function resolveCd(env: ExecutionEnv, target: string): string[] | "unknown" {
  const { cwd, homeDir, cdPath } = env;
  const rules = pathRules(env.target?.pathStyle ?? "posix");
  const expandHome = (path: string): string | undefined => {
    if (!path.startsWith("~")) return path;
    return homeDir !== undefined && /^~(\/|$)/.test(path) ? homeDir + path.slice(1) : undefined;
  };

  const path = typeof target === "string" && !target.startsWith("-") ? expandHome(target) : undefined;
  if (path === undefined) return "unknown";
  const isSearched = !rules.isAbsolute(path) && !/^\.\.?(\/|$)/.test(path);
  const entries = isSearched ? cdPath : [];
  if (entries === "unknown") return "unknown";

  const candidates: string[] = [];
  // bash expands a `~` in CDPATH, and dash does not.
  for (const entry of [...entries.flatMap((each) => [expandHome(each), each]), ""]) {
    if (entry === undefined) return "unknown";
    const spelled = rules.anchor(entry === "" ? cwd : rules.anchor(cwd, entry), path);
    if (!rules.isAbsolute(spelled)) return "unknown";
    candidates.push(fold(spelled, rules));
    // A shell folds `..` by the spelling, but bash leaves it to the kernel when that leads nowhere.
    if (/\/\.\.(\/|$)/.test(spelled)) candidates.push(spelled);
  }
  return [...new Set(candidates)];
}
