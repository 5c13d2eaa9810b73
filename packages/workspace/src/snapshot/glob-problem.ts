import { messageOf } from "@execenv/core/adapter";
import { parseGlob } from "../globs/parse-glob.ts";

/**
 * What is wrong with an entry of `exclude`, as the rest of a sentence. It lets a caller find that out before a job.
 *
 * @internal
 */
export function globProblem(glob: string): string | undefined {
  try {
    parseGlob(glob, { floating: true });
    return undefined;
  } catch (thrown) {
    return `is not valid. ${messageOf(thrown).slice(0, -1)}`;
  }
}
