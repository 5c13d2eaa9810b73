import type { CommandBackend } from "../contract/backend.ts";
import type { TerminalSize } from "../contract/shell.ts";
import { notSupported } from "../not-supported.ts";

/** What the target has under these names describes some other terminal, or none. */
const DEFAULT_VARIABLES = { TERM: "xterm-256color", COLUMNS: null, LINES: null };

/** The same backend, with each command in a terminal of this size. */
export function withTerminal(commands: CommandBackend, size: TerminalSize): CommandBackend {
  return {
    signalAll: commands.signalAll,
    start(request, listener) {
      if (!commands.startTerminal) throw notSupported("terminals");
      return commands.startTerminal({ ...request, env: { ...DEFAULT_VARIABLES, ...request.env }, size }, listener);
    },
  };
}
