import { type Abortable, EnvError, type ExecutionEnv, err, type FileResult, ok, unwrap } from "@execenv/core";
import { checkOptions, messageOf, type Rules, rules } from "@execenv/core/adapter";
import { respell } from "./calls/guarded-call.ts";
import type { Judge } from "./judge.ts";
import { Denial, type Verdict } from "./verdict.ts";

/** Options of {@link checkPath}. */
export interface CheckPathOptions extends Abortable {
  /** `read` by default. */
  access?: "read" | "write" | undefined;
}

/** A member of a guarded env, so that wrappers hand it on. */
export interface Checker {
  checkGuardedPath(path: string, options: CheckPathOptions): FileResult<Verdict>;
}

const optionRules: Rules<CheckPathOptions> = { access: rules.oneOf("read", "write"), abortSignal: rules.abortSignal };

/**
 * What a guarded env would say now to a read or write of `path`, with the rule and the hop that decided. It is for
 * explaining: only the env's own calls are safe from a path that changes. A path that leads nowhere is an error.
 */
export async function checkPath(env: ExecutionEnv, path: string, options: CheckPathOptions = {}): FileResult<Verdict> {
  try {
    checkOptions("checkPath", options, optionRules);
    if (!isChecker(env)) throw new Error("The env must come from guardEnv, or from a lane with a policy.");
  } catch (thrown) {
    return err(respell(new EnvError("invalid", messageOf(thrown)), { action: "check", path }));
  }
  return env.checkGuardedPath(path, options);
}

export function createChecker(judge: Judge): Checker {
  const { env } = judge;
  return {
    async checkGuardedPath(path, options) {
      const { access = "read", abortSignal } = options;
      let spelled = path;
      try {
        spelled = unwrap(await env.absolutePath(path, abortSignal));
        // A guard further in has its say too.
        const inner = isChecker(env) ? unwrap(await env.checkGuardedPath(spelled, options)) : undefined;
        if (inner?.allowed === false) return ok(inner);
        const book = await judge.rulebook(abortSignal);
        const { landing } = await judge.permit(book, spelled, { access, followLast: true, abortSignal });
        return ok({ allowed: true, landing, rule: book.rootOf(landing)?.rule });
      } catch (thrown) {
        if (thrown instanceof Denial) return ok({ ...thrown.verdict });
        return err(respell(thrown, { action: "check", path: spelled }));
      }
    },
  };
}

function isChecker(env: ExecutionEnv): env is ExecutionEnv & Checker {
  return "checkGuardedPath" in env;
}
