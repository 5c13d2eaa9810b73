import { invalid } from "../options/check.ts";
import type { PathRules } from "./rules.ts";

/** The folders that relative paths and `~` start from, and the target's path syntax. */
export interface Anchors {
  rules: PathRules;
  cwd: string;
  homeDir: string | undefined;
}

/** Whether a path is `~` or starts with `~/`. Any other `~` is a plain character. */
export function startsAtHome(path: string, rules: PathRules): boolean {
  return path === "~" || path.startsWith("~/") || (rules.style === "win32" && path.startsWith("~\\"));
}

/** Makes a path absolute with `~` and `cwd`. It does not resolve links or `..`. */
export function anchorPath(path: string, { rules, cwd, homeDir }: Anchors): string {
  if (!startsAtHome(path, rules)) return rules.anchor(cwd, path);
  if (homeDir === undefined) {
    throw invalid('The target has no home, so "~" means nothing. Use an absolute path, or set the homeDir option.');
  }
  if (path === "~") return homeDir;
  return homeDir.endsWith(path.charAt(1)) ? homeDir + path.slice(2) : homeDir + path.slice(1);
}
