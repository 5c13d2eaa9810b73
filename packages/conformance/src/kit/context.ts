import type { CommonOptions, ExecutionEnv } from "@execenv/core";
import { quote } from "@execenv/core/internal";
import type { FaultHooks } from "./fault-hooks.ts";
import { createFixture, type Fixture } from "./fixture.ts";

/** Thrown by a case that does not apply. Its message is the reason. */
export class Skip extends Error {}

/** The argument of a case's `run`. Its `env` is shared, so a case that damages an env must create its own. */
export interface CaseContext extends Fixture {
  /** Creates an env that is not yet connected. It is destroyed after the case. */
  create: (options?: CommonOptions) => Promise<ExecutionEnv>;
  /** Creates and connects an env, and makes the case's folder in it. The env may have a separate sandbox. */
  open: (options?: CommonOptions) => Promise<Fixture>;
  /** Like `open`, for an env that the shared env must be able to observe. Skips the case if their targets differ. */
  openBeside: (options?: CommonOptions) => Promise<Fixture>;
  /** Returns a fault hook, or skips the case if the suite was not given that hook. */
  fault: <Name extends keyof FaultHooks>(name: Name) => NonNullable<FaultHooks[Name]>;
  /** Aborts when the case ends, including by its deadline or an aborted run. */
  ended: AbortSignal;
}

export function createContext(
  shared: Fixture,
  create: (options: CommonOptions) => Promise<ExecutionEnv>,
  faults: FaultHooks,
  ended: AbortSignal,
): CaseContext {
  const open = async (options: CommonOptions = {}): Promise<Fixture> => {
    const ctx = createFixture(await create(options), shared.dir);
    await ctx.sh(`mkdir -p ${quote(ctx.dir)}`, { cwd: "/" });
    return ctx;
  };
  return {
    ...shared,
    ended,
    open,
    create: (options = {}) => create(options),
    async openBeside(options) {
      const ctx = await open(options);
      await ctx.sh(": >beside");
      if (await shared.succeeds("rm beside")) return ctx;
      throw new Skip("Each env has a sandbox of its own, so no other env can see what is left in it.");
    },
    fault(name) {
      const hook = faults[name];
      if (!hook) throw new Skip(`There is no ${name} fault hook.`);
      return hook;
    },
  };
}
