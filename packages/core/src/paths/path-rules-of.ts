import type { ExecutionEnv } from "../contract/execution-env.ts";
import { type PathRules, pathRules } from "./rules.ts";

/** The path rules of an env's target. They are POSIX's until the env has connected. */
export function pathRulesOf(env: Pick<ExecutionEnv, "target">): PathRules {
  return pathRules(env.target?.pathStyle ?? "posix");
}
