import { randomBytes } from "node:crypto";

/** Starts the name of what a write or a move has under way, also in the shell engine. A guard keeps calls off it. */
export const STAGE_PREFIX = ".execenv-";

/** A free name. It has a fixed length, so that a file with the longest name can be staged too. */
export function stageName(): string {
  return STAGE_PREFIX + randomBytes(6).toString("hex");
}
