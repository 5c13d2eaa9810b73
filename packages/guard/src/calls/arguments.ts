import { defineEnv, EnvError, type FileResult, type FileSystem } from "@execenv/core";

/** Makes a call on the given files. */
export type Rehearsal = (files: FileSystem) => FileResult<unknown>;

/** An env that checks a call's arguments as every env does, and can then do nothing. */
const nowhere = defineEnv({
  kind: "guard",
  open: () => Promise.reject(new EnvError("destroyed", "It has no target.")),
});

/** Throws `invalid` for a call with bad arguments, which must be said before any I/O and so before any verdict. */
export async function checkArguments(rehearse: Rehearsal): Promise<void> {
  await nowhere.destroy();
  const result = await rehearse(nowhere);
  if (!result.ok && result.error.code === "invalid") throw result.error;
}
