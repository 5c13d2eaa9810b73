import type { CommandBackend } from "../contract/command-backend.ts";
import type { TerminalSize } from "../contract/shell.ts";
import { notSupported } from "../not-supported.ts";

/** The target's own values of these variables describe another terminal, so they are replaced or unset. */
const DEFAULT_VARIABLES = { TERM: "xterm-256color", COLUMNS: null, LINES: null };

/** Wraps a backend so that it starts each command in a terminal of this size. */
export function withTerminal(commands: CommandBackend, size: TerminalSize): CommandBackend {
  return {
    signalAll: commands.signalAll,
    start(request, listener) {
      if (!commands.startTerminal) throw notSupported("terminals");
      return commands.startTerminal({ ...request, env: { ...DEFAULT_VARIABLES, ...request.env }, size }, listener);
    },
  };
}
