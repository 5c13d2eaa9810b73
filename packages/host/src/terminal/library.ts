import { createRequire } from "node:module";
import { ExecutionError } from "@execenv/core";
import { messageOf, printable } from "@execenv/core/adapter";

const LIBRARY = "@lydell/node-pty";

let found: string | ExecutionError | undefined;

/** Returns the path of node-pty, or the error to report. It loads the module, to verify that its binary works here. */
export function findPtyLibrary(): string | ExecutionError {
  try {
    if (found !== undefined) return found;
    const load = createRequire(import.meta.url);
    load(LIBRARY);
    found = load.resolve(LIBRARY);
  } catch (cause) {
    const problem = printable(messageOf(cause).split("\n")[0] ?? "");
    const message = `Terminals on the host need the optional dependency ${LIBRARY} (${problem}). Install without --omit=optional.`;
    found = new ExecutionError("not_supported", message, { cause });
  }
  return found;
}
