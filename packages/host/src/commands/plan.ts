import { ExecutionError } from "@execenv/core";
import { type CommandRequest, encodeName, show } from "@execenv/core/adapter";
import { invoke, isBash, type Programs } from "./programs.ts";
import { LONG_TEXT_SCRIPT } from "./scripts.generated.ts";

/** Linux's bound on one argument, with its NUL. */
const MAX_ARGUMENT_BYTES = 128 * 1024;
const END_OF_TEXT = Buffer.from("#end-of-text");
const EXPORTABLE_NAME = /^[A-Za-z_][A-Za-z0-9_]*$/;
const READ_ONLY_IN_BASH = new Set(["UID", "EUID", "SHELLOPTS", "BASHOPTS"]);

/** The shell that starts a command, and the few variables that it must be born with because it cannot export them. */
export interface LauncherKind {
  shell: string;
  variables: Record<string, string>;
}

/** The hard and the soft limit by which a command's processes are found. */
export interface Marker {
  hard: number;
  soft: number;
}

/** How a command is started. */
export interface Plan {
  kind: LauncherKind;
  /** What the launcher reads: calls of the steps in launcher.sh. No variable's value is ever in an argv. */
  request: Buffer;
  /** Text that does not fit in an argument. */
  longText: Buffer | undefined;
}

export function planCommand(
  { command, cwd, env, stdin, mergeStderr }: CommandRequest,
  inherited: ReadonlyMap<string, string>,
  programs: Programs,
  marker: Marker | undefined,
): Plan {
  const { argv, longText } = typeof command === "string" ? planText(command, programs) : { argv: command };
  const { kind, exports } = planVariables(inherited, env, programs);
  const redirections = [
    stdin === undefined ? "</dev/null" : "<&3",
    mergeStderr ? ">&4 2>&4" : ">&4 2>&5",
    longText ? "3<&- 4>&- 5>&-" : "3<&- 4>&- 5>&- 6<&-",
  ];
  const steps = [
    `enter ${quote(cwd)}`,
    ...(marker ? [`mark ${marker.hard} ${marker.soft}`] : []),
    `set -- ${argv.map(quote).join(" ")}`,
    ...(argv[0]?.startsWith("-") ? ['exec_has_options && set -- -- "$@"'] : []),
    ...exports,
    "echo started",
    // In an eval, dash's "not found" counts lines from 1, and not from the start of launcher.sh.
    `eval 'exec "$@" ${redirections.join(" ")}'`,
  ];
  // In braces, so that no part of a request runs unless all of it has arrived.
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
    return { argv: [...invoke(shell), "-c", LONG_TEXT_SCRIPT], longText: Buffer.concat([bytes, END_OF_TEXT]) };
  }
  // A shell takes text that starts with a sign for more options.
  return { argv: [...invoke(shell), "-c", ...(/^[-+]/.test(text) ? ["--"] : []), text] };
}

/** The launcher starts without the command's variables, so that none of them, such as BASH_ENV, acts on it. */
function planVariables(
  inherited: ReadonlyMap<string, string>,
  overlay: CommandRequest["env"],
  { sh, bash }: Programs,
): { kind: LauncherKind; exports: string[] } {
  const variables = new Map<string, string | null>(inherited);
  variables.delete("PWD");
  for (const [name, value] of Object.entries(overlay)) variables.set(name, value);
  // Of the shells, only bash hands on a name such as INPUT_API-KEY, or an exported function.
  const needsBash = [...variables.keys()].some((name) => !EXPORTABLE_NAME.test(name));
  const kind: LauncherKind = { shell: needsBash ? (bash ?? sh) : sh, variables: {} };
  const readOnly = isBash(kind.shell) ? READ_ONLY_IN_BASH : undefined;
  const level = variables.get("SHLVL") ?? "";
  // bash's exec takes one off.
  if (isBash(kind.shell) && /^\d{1,3}$/.test(level)) variables.set("SHLVL", String(Number(level) + 1));
  const exports: string[] = [];
  for (const [name, value] of variables) {
    // With `command`, a value that the shell itself dislikes, such as OPTIND=x, does not end it.
    if (value === null) exports.push(`command unset -v ${name}`);
    else if (!EXPORTABLE_NAME.test(name) || readOnly?.has(name)) kind.variables[name] = value;
    else exports.push(`command export ${name}=${quote(value)}`);
  }
  // Not exported: it is where execvp would look for the program, and dash would look only in the current folder.
  if (variables.get("PATH") === null) exports.push("PATH=/bin:/usr/bin");
  return { kind, exports };
}

export function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
