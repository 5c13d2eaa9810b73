import { type ExecutionEnv } from "@execenv/core";
import { normalize, paths } from "./paths.ts";

/**
 * Every absolute path that a bare `cd target` in the env's `cwd` may enter, in the order that a shell tries them. It
 * does no I/O, and follows no link. `target` is one word, after quotes and variables but before `~`.
 *
 * It is `"unknown"` if the answer depends on something unknown: an unread `cdPath`, `cwd` or home, `-`, or `~user`.
 */
export function resolveCd(env: ExecutionEnv, target: string): string[] | "unknown" {
  const { cwd, homeDir, cdPath } = env;
  const expandHome = (path: string): string | undefined => {
    if (!path.startsWith("~")) return path;
    return homeDir !== undefined && /^~(\/|$)/.test(path) ? homeDir + path.slice(1) : undefined;
  };

  const path = typeof target === "string" && !target.startsWith("-") ? expandHome(target) : undefined;
  if (path === undefined || env.target?.pathStyle === "win32") return "unknown";
  const isSearched = !paths.isAbsolute(path) && !/^\.\.?(\/|$)/.test(path);
  const entries = isSearched ? cdPath : [];
  if (entries === "unknown") return "unknown";

  const candidates: string[] = [];
  // bash expands a `~` in CDPATH, and dash does not.
  for (const entry of [...entries.flatMap((each) => [expandHome(each), each]), ""]) {
    if (entry === undefined) return "unknown";
    const candidate = paths.anchor(entry === "" ? cwd : paths.anchor(cwd, entry), path);
    if (!paths.isAbsolute(candidate)) return "unknown";
    candidates.push(normalize(candidate));
    // A shell removes `..` as text. If the result does not exist, bash passes the original path to the kernel.
    if (/\/\.\.(\/|$)/.test(candidate)) candidates.push(candidate);
  }
  return [...new Set(candidates)];
}
