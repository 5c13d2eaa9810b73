import { type CommandOptions, type ExecutionEnv, ExecutionError, unwrap, type Variables } from "@execenv/core";
import { show } from "@execenv/core/adapter";

/** Unsets every variable that a command would inherit. `env -i` would show the remaining ones in the list of processes. */
export async function unsetInherited(env: ExecutionEnv, abortSignal: AbortSignal): Promise<Variables> {
  const { exitCode, stdout, stderr } = unwrap(await env.exec(["env"], { abortSignal }));
  if (exitCode !== 0)
    throw new ExecutionError("spawn_error", `Could not list the variables to unset: ${stderr.trim()}`);
  // A line of a value may pass for a name, which is harmless to unset.
  return Object.fromEntries((stdout.match(/^[A-Za-z_]\w*(?==)/gm) ?? []).map((name) => [name, null]));
}

/** To pi a missing program is `spawn_error`, with no output. Afterwards, it could not be told from an exit with 127. */
export async function requireProgram(env: ExecutionEnv, program: string, options: CommandOptions): Promise<void> {
  const lookUp = 'case $PROGRAM in */*) [ -f "$PROGRAM" ] && [ -x "$PROGRAM" ] ;; *) command -v -- "$PROGRAM" ;; esac';
  const { exitCode } = unwrap(await env.exec(lookUp, { ...options, env: { ...options.env, PROGRAM: program } }));
  if (exitCode !== 0) throw new ExecutionError("spawn_error", `The target has no program ${show(program)} to run.`);
}
