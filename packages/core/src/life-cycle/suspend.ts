import type { EnvImplementation } from "../contract/backend.ts";
import type { EnvHandle } from "../contract/execution-env.ts";
import { ConfigError } from "../errors.ts";
import { notSupported } from "../not-supported.ts";
import { checkSignal } from "../options/check.ts";
import { show } from "../show.ts";
import type { LifeCycle } from "./life-cycle.ts";

/** `ExecutionEnv.suspend`. A second call returns the handle again. `saveState` gives the text to store for the next env. */
export async function suspend(
  lifeCycle: LifeCycle,
  saveState: () => string,
  abortSignal: AbortSignal | undefined,
): Promise<EnvHandle> {
  checkSignal(abortSignal);
  const { backend } = (lifeCycle.isSuspending && lifeCycle.connection) || (await lifeCycle.connect(abortSignal));
  const pause = backend.suspend;
  if (!pause) throw notSupported("suspend", "It needs a sandbox that the env has created and that can be paused.");
  await lifeCycle.suspend(() => pause(saveState()), abortSignal);
  return structuredClone(backend.handle);
}

/** Throws a `ConfigError` for a handle that this adapter would misread. */
export function checkResume({ kind, handleVersion = 1 }: EnvImplementation, handle: EnvHandle): void {
  const refuse = (problem: string): never => {
    throw new ConfigError("config.invalid", `The ${kind} env: Option "resume" ${problem}.`, { key: ["resume"] });
  };
  if (handle.kind !== kind) refuse(`is the handle of a ${show(handle.kind)} env. Resume it with that adapter`);
  if (handle.version > handleVersion) {
    refuse(`is a handle of version ${handle.version}, and this release reads up to ${handleVersion}. Upgrade execenv`);
  }
}
