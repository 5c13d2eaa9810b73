import { type Abortable, EnvError, type ExecutionEnv, err, type FileResult, ok, unwrap } from "@execenv/core";
import { checkOptions, messageOf, type Rules, rules } from "@execenv/core/adapter";
import { restateFileError } from "@execenv/core/internal";
import type { Enforcer } from "./enforcer.ts";
import { Denial, type Verdict } from "./verdict.ts";

/** Options of {@link checkPath}. */
export interface CheckPathOptions extends Abortable {
  /** `read` by default. */
  access?: "read" | "write" | undefined;
}

/** The method behind `checkPath`. It is a member of the guarded env, so that wrappers forward it. */
export interface Checker {
  checkGuardedPath(path: string, options: CheckPathOptions): FileResult<Verdict>;
}

const optionRules: Rules<CheckPathOptions> = { access: rules.oneOf("read", "write"), abortSignal: rules.abortSignal };

/**
 * Whether a guarded env would allow a read or write of `path` now, with the rule and the path that decided. Use it only
 * to explain: a path may change afterwards, and only the env's own calls are safe from that. An unresolvable path is an
 * error.
 */
export async function checkPath(env: ExecutionEnv, path: string, options: CheckPathOptions = {}): FileResult<Verdict> {
  try {
    checkOptions("checkPath", options, optionRules);
    if (!isChecker(env)) throw new Error("The env must come from guardEnv, or from a lane with a policy.");
  } catch (thrown) {
    return err(restateFileError(new EnvError("invalid", messageOf(thrown)), "check", path));
  }
  return env.checkGuardedPath(path, options);
}

export function createChecker(enforcer: Enforcer): Checker {
  const { env } = enforcer;
  return {
    async checkGuardedPath(path, options) {
      const { access = "read", abortSignal } = options;
      let absolute = path;
      try {
        absolute = unwrap(await env.absolutePath(path, abortSignal));
        // If the inner env is guarded too, both policies apply.
        const inner = isChecker(env) ? unwrap(await env.checkGuardedPath(absolute, options)) : undefined;
        if (inner?.allowed === false) return ok(inner);
        const policy = await enforcer.resolvedPolicy(abortSignal);
        const { landing } = await enforcer.permit(policy, absolute, { access, followLast: true, abortSignal });
        return ok({ allowed: true, landing, rule: policy.rootOf(landing)?.rule });
      } catch (thrown) {
        if (thrown instanceof Denial) return ok({ ...thrown.verdict });
        return err(restateFileError(thrown, "check", absolute));
      }
    },
  };
}

function isChecker(env: ExecutionEnv): env is ExecutionEnv & Checker {
  return "checkGuardedPath" in env;
}
