import { type CommandOptions, type ExecutionEnv, ExecutionError, unwrap, type Variables } from "@execenv/core";
import { show } from "@execenv/core/adapter";

/** Returns variables that unset all inherited ones. `env -i NAME=VALUE` would expose the values in the process list. */
export async function unsetInherited(env: ExecutionEnv, abortSignal: AbortSignal): Promise<Variables> {
  const { exitCode, stdout, stderr } = unwrap(await env.exec(["env"], { abortSignal }));
  if (exitCode !== 0)
    throw new ExecutionError("spawn_error", `Could not list the variables to unset: ${stderr.trim()}`);
  // A line of a multi-line value may look like a name. Unsetting that name is harmless.
  return Object.fromEntries((stdout.match(/^[A-Za-z_]\w*(?==)/gm) ?? []).map((name) => [name, null]));
}

/** Checks that a program exists. pi expects `spawn_error` if not, and exit status 127 alone would be ambiguous. */
export async function requireProgram(env: ExecutionEnv, program: string, options: CommandOptions): Promise<void> {
  const lookUp = 'case $PROGRAM in */*) [ -f "$PROGRAM" ] && [ -x "$PROGRAM" ] ;; *) command -v -- "$PROGRAM" ;; esac';
  const { exitCode } = unwrap(await env.exec(lookUp, { ...options, env: { ...options.env, PROGRAM: program } }));
  if (exitCode !== 0)
    throw new ExecutionError("spawn_error", `Cannot run ${show(program)}: program not found on the target.`);
}
