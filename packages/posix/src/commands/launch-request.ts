import { ExecutionError, type Variables } from "@execenv/core";
import { type CommandRequest, encodeName, show } from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";
import type { Dialect } from "../dialect.ts";
import { quoteInRequest } from "../protocol/shell-call.ts";

/** A longer request is sent as a payload, because the shell reads a line one byte at a time. */
const MAX_LINE_LENGTH = 8 * 1024;
/** Safely below the 128 KiB that Linux allows for one argument. */
const MAX_ARGUMENT_BYTES = 120 * 1024;

/** Shells reject or overwrite these variables, so `env` sets them. That shows in the process list, but none is a secret. */
const SHELL_OWNED: ReadonlySet<string> = new Set(
  `_ IFS OPTIND PS1 PS2 PS4 PWD OLDPWD SHLVL PPID UID EUID GROUPS USER_ID PGRP RANDOM SRANDOM SECONDS EPOCHSECONDS
  EPOCHREALTIME LINENO LINES COLUMNS TMOUT HISTSIZE SHELLOPTS BASHOPTS BASHPID BASH_VERSINFO BASH_SOURCE BASH_SUBSHELL
  BASH_COMMAND BASH_LINENO BASH_ARGC BASH_ARGV BASH_ARGV0 BASH_ALIASES BASH_CMDS BASH_VERSION PIPESTATUS FUNCNAME DIRSTACK
  HISTCMD KSH_VERSION KSHUID KSHGID KSHEGID KSH_MATCH`.split(/\s+/),
);

/** Runs the shell text on descriptor 3. `$1` is `cat`. The text ends in an extra "." so that `$(…)` keeps its newlines. */
const RUN_FROM_DESCRIPTOR = 'set -- "$("$1" <&3)"; exec 3<&-; eval "set --;${1%.}"';
/** BusyBox's `sh -c` runs its last command with SIGQUIT ignored, but not if that command comes from `eval`. */
const RUN_THROUGH_EVAL = 'eval "set --;$1"';

/** The request that starts a command. If it has a payload, nothing more may be sent until the command has started. */
export interface LaunchRequest {
  line: string;
  payload?: Uint8Array;
}

/** The limits on file locks that identify a command's processes, or `undefined` if the target cannot set them. */
export type Marker = readonly [soft: number, hard: number] | undefined;

type Command = Pick<CommandRequest, "command" | "cwd" | "env"> & Partial<Pick<CommandRequest, "mergeStderr">>;

export function launchRequest(request: CommandRequest, dialect: Dialect, marker: Marker): LaunchRequest {
  // shell/programs/launcher.sh recognizes a request that it can run by its exact ending, `; run_command "$@"`.
  const run = request.stdin === undefined ? "run_command" : "run_with_stdin";
  const mayFit = request.command.length <= MAX_LINE_LENGTH;
  const line = mayFit && launchScript(run, request, dialect, marker, quoteInRequest);
  if (line && line.length <= MAX_LINE_LENGTH) return { line };
  // Only a payload is long enough to set $_long_text. It clears it afterwards, for the shell's next command.
  const payload = encodeName(`{ ${launchScript(run, request, dialect, marker)}; _long_text=; }`);
  return { line: `run_payload ${payload.length}`, payload };
}

/** Shell code that sets the variables listed in shell/commands/exec.sh, and calls the function `run` with the argv. */
export function launchScript(
  run: string,
  { command, cwd, env, mergeStderr }: Command,
  dialect: Dialect,
  marker: Marker,
  quoted: typeof quote = quote,
): string {
  const { argv, longText } = typeof command === "string" ? shellInvocation(command, dialect) : { argv: command };
  const words = withEnvProgram(argv, typeof command !== "string", env, dialect);
  return (
    `set_variables() { ${assignments(env, quoted)}:; }; ${longText ? `_long_text=${quoted(longText)} ` : ""}` +
    `_cwd=${quoted(cwd)} _soft_limit=${marker?.[0] ?? ""} _hard_limit=${marker?.[1] ?? ""} ` +
    `_merge_stderr=${mergeStderr ? "yes" : ""}; set -- ${words.map(quoted).join(" ")}; ${run} "$@"`
  );
}

/** The argv that runs shell text. Text that is too long for an argument is returned separately, to go through a pipe. */
function shellInvocation(command: string, dialect: Dialect): { argv: string[]; longText?: string } {
  const { shell, hasShell, shellIsBusyBox, programs } = dialect;
  if (!hasShell) {
    const message = `The target has no shell ${show(shell)}. Install it or change the shell option; an argv needs none.`;
    throw new ExecutionError("shell_unavailable", message);
  }
  if (command.length * 3 > MAX_ARGUMENT_BYTES && encodeName(command).length > MAX_ARGUMENT_BYTES) {
    return { argv: [shell, "-c", RUN_FROM_DESCRIPTOR, shell, programs.cat], longText: `${command}.` };
  }
  if (shellIsBusyBox) return { argv: [shell, "-c", RUN_THROUGH_EVAL, shell, command] };
  // Without "--", a shell would parse text that starts with - or + as its own options.
  return { argv: [shell, "-c", ...(/^[-+]/.test(command) ? ["--"] : []), command] };
}

/** Puts `env` in front of the argv, to set the variables that shells own, or to search PATH without finding a builtin. */
function withEnvProgram(
  argv: readonly string[],
  searchPath: boolean,
  variables: Variables,
  { programs }: Dialect,
): readonly string[] {
  const owned = Object.entries(variables).filter(([name]) => SHELL_OWNED.has(name));
  if (!searchPath && owned.length === 0) return argv;
  const unset = owned.flatMap(([name, value]) => (value === null ? ["-u", name] : []));
  const set = owned.flatMap(([name, value]) => (value === null ? [] : [`${name}=${value}`]));
  // env would parse a program name that contains "=" as a variable, and "-" as a flag, so sh runs such a program.
  const sh = /=|^-$/.test(argv[0] ?? "") ? [programs.sh, "-c", 'exec "$@"', "sh"] : [];
  return [programs.env, ...unset, "--", ...set, ...sh, ...argv];
}

/** Sets the variables with shell builtins, so that no value shows in the process list. */
function assignments(variables: Variables, quoted: typeof quote): string {
  return Object.entries(variables)
    .filter(([name]) => !SHELL_OWNED.has(name))
    .map(([name, value]) => (value === null ? `unset ${name}; ` : `export ${name}=${quoted(value)}; `))
    .join("");
}
