import { type Command, ExecutionError, type Variables } from "@execenv/core";
import { type CommandRequest, encodeName, show } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import { quote, quoteVerbatim } from "../protocol/quote.ts";

/** Above this, a payload is quicker than a line that the shell reads a byte at a time. */
const MAX_LINE_LENGTH = 8 * 1024;
/** Below the 128 KiB that Linux allows an argument. */
const MAX_ARGUMENT_BYTES = 120 * 1024;

/** The launching shell would refuse these, or change their value. They hold no secrets, so `env` may set them. */
const SHELL_OWNED =
  /^(_|UID|EUID|PPID|GROUPS|SHELLOPTS|BASHOPTS|BASHPID|BASH_VERSINFO|RANDOM|SRANDOM|SECONDS|LINENO|OPTIND|TMOUT|COLUMNS|LINES|HISTSIZE|PGRP|USER_ID|KSH_VERSION|EPOCHREALTIME|EPOCHSECONDS)$/;

/** Reads text from descriptor 3 with `$1`. The full stop after it keeps its last newlines from being stripped. */
const RUN_FROM_DESCRIPTOR = 'set -- "$("$1" <&3)"; exec 3<&-; eval "set --;${1%.}"';
/** BusyBox's `sh -c` leaves QUIT ignored in its last command, and `eval` does not. */
const RUN_THROUGH_EVAL = 'eval "set --;$1"';

/** The request that starts a command. With a payload, nothing may be sent until the command has started. */
export interface LaunchRequest {
  line: string;
  payload?: Uint8Array;
}

/** Where a command's limit on file locks is set, if it can be. */
export type Marker = readonly [soft: number, hard: number] | undefined;

export function launchRequest(request: CommandRequest, dialect: Dialect, marker: Marker): LaunchRequest {
  const { argv, text } = invocation(request.command, dialect);
  const owned = Object.entries(request.env).filter(([name]) => SHELL_OWNED.test(name));
  const settings = [marker?.[0] ?? "", marker?.[1] ?? "", request.cwd, request.mergeStderr ? "merge" : ""].map(String);
  const words = [...settings, ...(owned.length > 0 ? [dialect.programs.env, ...envArguments(owned)] : []), ...argv];
  const code = (quoted: (text: string) => string): string =>
    `set_variables() { ${assignments(request.env, quoted)}:; }; _text=${quoted(text)}; ` +
    `${request.stdin === undefined ? "run" : "run_with_input"} ${words.map(quoted).join(" ")}`;

  const line = text === "" ? code(quote) : undefined;
  if (line !== undefined && line.length <= MAX_LINE_LENGTH) return { line };
  const payload = encodeName(`{ ${code(quoteVerbatim)}; _text=; }`);
  return { line: `spooled ${payload.length}`, payload };
}

function invocation(
  command: Command,
  { shell, hasShell, shellIsBusyBox, programs }: Dialect,
): { argv: string[]; text: string } {
  if (typeof command !== "string") {
    // bash's exec would take such a name for an option, and dash's knows no "--".
    const program = command[0]?.startsWith("-") ? [programs.env, "--"] : [];
    return { argv: [programs.sh, "-c", 'exec "$@"', "sh", ...program, ...command], text: "" };
  }
  if (!hasShell) {
    const message = `The target has no shell ${show(shell)}. Install it or change the shell option; an argv needs none.`;
    throw new ExecutionError("shell_unavailable", message);
  }
  if (command.length * 3 > MAX_ARGUMENT_BYTES && encodeName(command).length > MAX_ARGUMENT_BYTES) {
    return { argv: [shell, "-c", RUN_FROM_DESCRIPTOR, shell, programs.cat], text: `${command}.` };
  }
  // A shell takes text that starts with a sign for its own options.
  const throughEval = shellIsBusyBox || /^[-+]/.test(command);
  return { argv: throughEval ? [shell, "-c", RUN_THROUGH_EVAL, shell, command] : [shell, "-c", command], text: "" };
}

/** In the shell's memory only, so that no value shows in the process list. */
function assignments(variables: Variables, quoted: (text: string) => string): string {
  return Object.entries(variables)
    .filter(([name]) => !SHELL_OWNED.test(name))
    .map(([name, value]) => (value === null ? `unset ${name}; ` : `export ${name}=${quoted(value)}; `))
    .join("");
}

function envArguments(variables: readonly [string, string | null][]): string[] {
  return [
    ...variables.flatMap(([name, value]) => (value === null ? ["-u", name] : [])),
    ...variables.flatMap(([name, value]) => (value === null ? [] : [`${name}=${value}`])),
  ];
}
