import type { CommonOptions, ExecutionEnv } from "@execenv/core";
import type { FaultHooks } from "../types.ts";
import { quote } from "./shell-text.ts";
import { createSite, type Site } from "./site.ts";

/** Thrown by a case that does not apply. Its message is the reason. */
export class Skip extends Error {}

/** What a case works with. Its `env` is shared with other cases, so only an env of its own may be harmed. */
export interface CaseContext extends Site {
  /** A new env, on which the suite has made no call. It is destroyed after the case. */
  create: (options?: CommonOptions) => Promise<ExecutionEnv>;
  /** A new env, connected, with a folder of the same path. It may be in a sandbox of its own. */
  open: (options?: CommonOptions) => Promise<Site>;
  /** {@link CaseContext.open} for a case that watches from the shared env. It skips if the two share no target. */
  openBeside: (options?: CommonOptions) => Promise<Site>;
  /** A fault hook. It skips if there is none. */
  fault: <Name extends keyof FaultHooks>(name: Name) => NonNullable<FaultHooks[Name]>;
  /** Aborts when the case has ended or was given up. */
  ended: AbortSignal;
}

export function createContext(
  shared: Site,
  create: (options: CommonOptions) => Promise<ExecutionEnv>,
  faults: FaultHooks,
  ended: AbortSignal,
): CaseContext {
  const open = async (options: CommonOptions = {}): Promise<Site> => {
    const site = createSite(await create(options), shared.dir);
    await site.sh(`mkdir -p ${quote(site.dir)}`, { cwd: "/" });
    return site;
  };
  return {
    ...shared,
    ended,
    open,
    create: (options = {}) => create(options),
    async openBeside(options) {
      const site = await open(options);
      await site.sh(": >beside");
      if (await shared.succeeds("rm beside")) return site;
      throw new Skip("Each env has a sandbox of its own, so no other env can see what is left in it.");
    },
    fault(name) {
      const hook = faults[name];
      if (!hook) throw new Skip(`There is no ${name} fault hook.`);
      return hook;
    },
  };
}
