import { ExecutionError } from "@execenv/core";
import { type CommandRequest, encodeName, show } from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";
import { isBash, type Programs, shellArgv } from "./programs.ts";
import { LONG_TEXT_SCRIPT } from "./scripts.generated.ts";

/** Linux's limit on the size of one argument, including its terminating NUL. */
const MAX_ARGUMENT_BYTES = 128 * 1024;
const END_OF_TEXT = Buffer.from("#end-of-text");
const EXPORTABLE_NAME = /^[A-Za-z_][A-Za-z0-9_]*$/;
const READ_ONLY_IN_BASH = new Set(["UID", "EUID", "SHELLOPTS", "BASHOPTS"]);

/** The launcher's shell, and the variables that must be in its initial environment because it cannot `export` them. */
export interface LauncherKind {
  shell: string;
  variables: Record<string, string>;
}

/** Values of the limit on file locks, which children inherit. `hard` identifies the env, and `soft` the command. */
export interface Marker {
  hard: number;
  soft: number;
}

/** Everything that is needed to start one command. */
export interface LaunchPlan {
  kind: LauncherKind;
  /** The launcher's input: calls of launcher.sh's functions. Variables go here so that `ps` cannot show them. */
  request: Buffer;
  /** Shell text that is too long for an argument, and is sent through a pipe instead. */
  longText: Buffer | undefined;
}

export function planCommand(
  { command, cwd, env, stdin, mergeStderr }: CommandRequest,
  inherited: ReadonlyMap<string, string>,
  programs: Programs,
  marker: Marker | undefined,
): LaunchPlan {
  const { argv, longText } = typeof command === "string" ? planText(command, programs) : { argv: command };
  const { kind, exports } = planVariables(inherited, env, programs);
  const redirections = [
    stdin === undefined ? "</dev/null" : "<&3",
    mergeStderr ? ">&4 2>&4" : ">&4 2>&5",
    longText ? "3<&- 4>&- 5>&-" : "3<&- 4>&- 5>&- 6<&-",
  ];
  const steps = [
    `enter_cwd ${quote(cwd)}`,
    ...(marker ? [`set_marker ${marker.hard} ${marker.soft}`] : []),
    `set -- ${argv.map(quote).join(" ")}`,
    ...(argv[0]?.startsWith("-") ? ['exec_has_options && set -- -- "$@"'] : []),
    ...exports,
    "echo started",
    // `eval` makes dash's "not found" message count lines from 1, instead of from the start of launcher.sh.
    `eval 'exec "$@" ${redirections.join(" ")}'`,
  ];
  // The braces make the shell parse the whole request first, so a truncated request does not run at all.
  const body = encodeName(`{ ${steps.join(";")}; }\n`);
  const head = Buffer.from(`read_ahead ${body.length} && eval "$request"\n`);
  return { kind, longText, request: Buffer.concat([head, body]) };
}

function planText(text: string, { shell, shellName }: Programs): { argv: readonly string[]; longText?: Buffer } {
  if (shell === undefined) {
    throw new ExecutionError(
      "shell_unavailable",
      `This machine has no shell ${show(shellName)}. Install it, change the "shell" option, or pass an argv.`,
    );
  }
  const bytes = encodeName(text);
  if (bytes.length >= MAX_ARGUMENT_BYTES) {
    return { argv: [...shellArgv(shell), "-c", LONG_TEXT_SCRIPT], longText: Buffer.concat([bytes, END_OF_TEXT]) };
  }
  // Without "--", the shell would parse text that starts with "-" or "+" as options.
  return { argv: [...shellArgv(shell), "-c", ...(/^[-+]/.test(text) ? ["--"] : []), text] };
}

/**
 * Chooses the launcher's shell and how the command gets its variables. Most are exported just before the exec, so that
 * BASH_ENV and the like do not affect the launcher.
 */
function planVariables(
  inherited: ReadonlyMap<string, string>,
  overlay: CommandRequest["env"],
  { sh, bash }: Programs,
): { kind: LauncherKind; exports: string[] } {
  const variables = new Map<string, string | null>(inherited);
  variables.delete("PWD");
  for (const [name, value] of Object.entries(overlay)) variables.set(name, value);
  // Only bash passes on variables with names such as INPUT_API-KEY, or exported functions.
  const needsBash = [...variables.keys()].some((name) => !EXPORTABLE_NAME.test(name));
  const kind: LauncherKind = { shell: needsBash ? (bash ?? sh) : sh, variables: {} };
  const readOnly = isBash(kind.shell) ? READ_ONLY_IN_BASH : undefined;
  const level = variables.get("SHLVL") ?? "";
  // bash's `exec` decrements SHLVL, so compensate for that.
  if (isBash(kind.shell) && /^\d{1,3}$/.test(level)) variables.set("SHLVL", String(Number(level) + 1));
  const exports: string[] = [];
  for (const [name, value] of variables) {
    // `command` keeps the shell from exiting on a value that it rejects, such as OPTIND=x.
    if (value === null) exports.push(`command unset -v ${name}`);
    else if (!EXPORTABLE_NAME.test(name) || readOnly?.has(name)) kind.variables[name] = value;
    else exports.push(`command export ${name}=${quote(value)}`);
  }
  // With PATH unset, dash would search only the current folder. Use execvp's default, without exporting it.
  if (variables.get("PATH") === null) exports.push("PATH=/bin:/usr/bin");
  return { kind, exports };
}
