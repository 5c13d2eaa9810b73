import type { Backend } from "../contract/backend.ts";
import { EnvError } from "../errors.ts";
import { isPathError } from "../files/failures.ts";
import { pathRules } from "../paths/rules.ts";
import { show } from "../show.ts";

/** Chooses between the `homeDir` option and the target's `$HOME`. If both are set, they must be the same folder. */
export async function resolveHome(
  declared: string | undefined,
  reported: string | undefined,
  backend: Backend,
  abortSignal: AbortSignal,
): Promise<string | undefined> {
  const rules = pathRules(backend.target.pathStyle);
  if (declared !== undefined && !rules.isAbsolute(declared)) {
    throw new EnvError("invalid", `Option "homeDir" must be absolute by the target's rules, not ${show(declared)}.`);
  }
  if (reported === undefined || !rules.isAbsolute(reported)) return declared;
  if (declared === undefined) return reported;
  if (rules.trim(declared) === rules.trim(reported)) return declared;

  const realPath = (path: string): Promise<string | undefined> =>
    backend.files.canonicalPath(path, abortSignal).catch((thrown: unknown) => {
      if (isPathError(thrown)) return undefined;
      throw thrown;
    });
  const declaredFolder = await realPath(declared);
  if (declaredFolder !== undefined && declaredFolder === (await realPath(reported))) return declared;
  throw new EnvError(
    "home_mismatch",
    `The declared home is ${show(declared)}, but the target's is ${show(reported)}. Correct or remove the homeDir option.`,
  );
}
