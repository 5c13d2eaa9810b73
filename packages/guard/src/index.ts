export { type CheckPathOptions, checkPath } from "./check-path.ts";
export { guardEnv } from "./guard-env.ts";
export { checkPolicy, type Policy } from "./policy/policy.ts";
export { resolveCd } from "./resolve-cd.ts";
export type { Allowed, Denied, Verdict } from "./verdict.ts";
