import { randomBytes } from "node:crypto";

/** The prefix of the temporary files that writes and moves rename into place. A guard denies writes to such names. */
export const STAGE_PREFIX = ".execenv-";

/** A random name for such a file. It does not contain the final name, which may already have the maximum length. */
export function stageName(): string {
  return STAGE_PREFIX + randomBytes(6).toString("hex");
}
