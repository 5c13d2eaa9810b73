import { ConfigError, type ExecutionEnv, type FileSystem, wrapEnv } from "@execenv/core";
import { isRecord, typeName } from "@execenv/core/adapter";
import { createChangeCalls } from "./calls/change-calls.ts";
import { createReadCalls } from "./calls/read-calls.ts";
import { Traffic } from "./calls/traffic.ts";
import { type Checker, createChecker } from "./check-path.ts";
import { Judge } from "./judge.ts";
import { checkPolicy, type Policy } from "./policy/policy.ts";

/** A forwarded port reaches programs, which path rules bind no more than they bind commands. */
const COMMAND_METHODS = [
  "exec",
  "execStream",
  "startBackground",
  "pollBackground",
  "listBackground",
  "killBackground",
  "killBackgroundNow",
  "disposeBackgroundShells",
  "forwardPort",
] as const;

/**
 * An env whose file calls keep to `policy`, and answer `policy_denied` otherwise. Path rules do not bind commands. It
 * does no I/O, and throws `ConfigError` for a bad policy. Destroying it destroys `env`.
 */
export function guardEnv(env: ExecutionEnv, policy: Policy): ExecutionEnv {
  if (!isRecord(env) || typeof env.connect !== "function") {
    throw new ConfigError("config.invalid", `guardEnv: The first argument must be an env, not ${typeName(env)}.`);
  }
  checkPolicy(policy);
  const judge = new Judge(env, copyOf(policy));
  const traffic = new Traffic();
  const filesOf = (refuseLinks: boolean): FileSystem => ({
    ...createReadCalls({ judge, traffic, refuseLinks }),
    ...createChangeCalls({ judge, traffic, refuseLinks }),
  });
  const linkFree = filesOf(true);
  const commands = policy.commands === "allow" ? COMMAND_METHODS.map((name) => [name, env[name].bind(env)]) : [];
  const overrides: Partial<ExecutionEnv> & Checker = {
    ...(Object.fromEntries(commands) as Partial<ExecutionEnv>),
    ...filesOf(false),
    ...createChecker(judge),
    withoutSymlinks: () => linkFree,
    suspend: (abortSignal) => env.suspend(abortSignal),
  };
  const guarded = wrapEnv(env, overrides, { unlisted: "deny" });
  const supports = (feature: string): boolean => feature === "guarded" || guarded.supports(feature);
  return wrapEnv(guarded, { supports }, { unlisted: "forward" });
}

/** Later changes to the caller's object do not reach the guard. */
function copyOf({ commands, roots, deny, readOnly, checkThenAct }: Policy): Policy {
  const frozen = typeof readOnly === "object" ? [...readOnly] : readOnly;
  return { commands, roots: roots && [...roots], deny: deny && [...deny], readOnly: frozen, checkThenAct };
}
