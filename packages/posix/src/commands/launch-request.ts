import { ExecutionError, type Variables } from "@execenv/core";
import { type CommandRequest, encodeName, show } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import { quote, quoteVerbatim } from "../protocol/quote.ts";

/** Above this, a payload is quicker than a line that the shell reads a byte at a time. */
const MAX_LINE_LENGTH = 8 * 1024;
/** Below the 128 KiB that Linux allows an argument. */
const MAX_ARGUMENT_BYTES = 120 * 1024;

/** A shell on the way would refuse these, or change their value. They hold no secrets, so `env` may set them. */
const SHELL_OWNED: ReadonlySet<string> = new Set(
  `_ IFS OPTIND PS1 PS2 PS4 PWD OLDPWD SHLVL PPID UID EUID GROUPS USER_ID PGRP RANDOM SRANDOM SECONDS EPOCHSECONDS
  EPOCHREALTIME LINENO LINES COLUMNS TMOUT HISTSIZE SHELLOPTS BASHOPTS BASHPID BASH_VERSINFO BASH_SOURCE BASH_SUBSHELL
  BASH_COMMAND BASH_LINENO BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_ALIASES BASH_CMDS BASH_VERSION PIPESTATUS FUNCNAME DIRSTACK
  HISTCMD KSH_VERSION KSHUID KSHGID KSHEGID KSH_MATCH`.split(/\s+/),
);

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

type Call = Pick<CommandRequest, "command" | "cwd" | "env"> & Partial<Pick<CommandRequest, "stdin" | "mergeStderr">>;

export function launchRequest(request: Call, dialect: Dialect, marker: Marker): LaunchRequest {
  const { code, hasText } = plan(request, dialect, marker);
  const line = hasText ? undefined : code(quote);
  if (line !== undefined && line.length <= MAX_LINE_LENGTH) return { line };
  const payload = encodeName(`{ ${code(quoteVerbatim)}; _text=; }`);
  return { line: `spooled ${payload.length}`, payload };
}

/** The same as a part of a script. */
export function launchScript(request: Call, dialect: Dialect, marker: Marker): string {
  return plan(request, dialect, marker).code(quoteVerbatim);
}

function plan(
  request: Call,
  dialect: Dialect,
  marker: Marker,
): { code: (quoted: (text: string) => string) => string; hasText: boolean } {
  const { command, cwd, env, mergeStderr } = request;
  const { argv, text = "" } = typeof command === "string" ? textInvocation(command, dialect) : { argv: command };
  const settings = [marker?.[0] ?? "", marker?.[1] ?? "", cwd, mergeStderr ? "merge" : ""].map(String);
  const words = [...settings, ...withEnv(argv, typeof command !== "string", env, dialect)];
  const code = (quoted: (text: string) => string): string =>
    `set_variables() { ${assignments(env, quoted)}:; }; _text=${quoted(text)}; ` +
    `${request.stdin === undefined ? "run" : "run_with_input"} ${words.map(quoted).join(" ")}`;
  return { code, hasText: text !== "" };
}

function textInvocation(command: string, dialect: Dialect): { argv: string[]; text?: string } {
  const { shell, hasShell, shellIsBusyBox, programs } = dialect;
  if (!hasShell) {
    const message = `The target has no shell ${show(shell)}. Install it or change the shell option; an argv needs none.`;
    throw new ExecutionError("shell_unavailable", message);
  }
  if (command.length * 3 > MAX_ARGUMENT_BYTES && encodeName(command).length > MAX_ARGUMENT_BYTES) {
    return { argv: [shell, "-c", RUN_FROM_DESCRIPTOR, shell, programs.cat], text: `${command}.` };
  }
  if (shellIsBusyBox) return { argv: [shell, "-c", RUN_THROUGH_EVAL, shell, command] };
  // A shell would take text that starts with a sign for its own options.
  return { argv: [shell, "-c", ...(/^[-+]/.test(command) ? ["--"] : []), command] };
}

/** `env` looks for a program on the path, where a shell would run a builtin or change variables on the way. */
function withEnv(
  argv: readonly string[],
  search: boolean,
  variables: Variables,
  { programs }: Dialect,
): readonly string[] {
  const owned = Object.entries(variables).filter(([name]) => SHELL_OWNED.has(name));
  if (!search && owned.length === 0) return argv;
  const unset = owned.flatMap(([name, value]) => (value === null ? ["-u", name] : []));
  const set = owned.flatMap(([name, value]) => (value === null ? [] : [`${name}=${value}`]));
  // env would take such a name for a variable or a flag.
  const sh = /=|^-$/.test(argv[0] ?? "") ? [programs.sh, "-c", 'exec "$@"', "sh"] : [];
  return [programs.env, ...unset, "--", ...set, ...sh, ...argv];
}

/** In the shell's memory only, so that no value shows in the process list. */
function assignments(variables: Variables, quoted: (text: string) => string): string {
  return Object.entries(variables)
    .filter(([name]) => !SHELL_OWNED.has(name))
    .map(([name, value]) => (value === null ? `unset ${name}; ` : `export ${name}=${quoted(value)}; `))
    .join("");
}
