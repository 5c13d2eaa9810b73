import { defineEnv, EnvError, type FileResult, type FileSystem } from "@execenv/core";

/** Makes the user's call on the given file system. It is used to validate the call's arguments. */
export type DryRun = (files: FileSystem) => FileResult<unknown>;

/** An env without a target. It validates a call's arguments as every env does, and then fails with `destroyed`. */
const validatingEnv = defineEnv({
  kind: "guard",
  open: () => Promise.reject(new EnvError("destroyed", "It has no target.")),
});

/** Throws `invalid` for bad arguments. The contract requires this check before any I/O, so it comes before the policy. */
export async function checkArguments(dryRun: DryRun): Promise<void> {
  await validatingEnv.destroy();
  const result = await dryRun(validatingEnv);
  if (!result.ok && result.error.code === "invalid") throw result.error;
}
