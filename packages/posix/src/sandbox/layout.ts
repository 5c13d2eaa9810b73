import { SANDBOX_INIT, TRUST_WORKSPACE } from "../programs.generated.ts";
import type { LeaseTerms } from "../transport.ts";

/** The working folder of every sandbox that an adapter creates. */
export const WORKSPACE: string = "/workspace";

/** Moves the init script from the command line to a variable, so that `pkill -f sleep` does not match pid 1. */
const EXEC_FROM_VARIABLE = `export _init="$1"; exec sh -c 'eval "$_init"' sh "$2"`;
/** A new sandbox waits at least this long for its watchdog, so that the engine can start even with a short lease. */
const MIN_STARTUP_SECONDS = 10;

/** The exit code of {@link initArgv} when the lease has lapsed. */
export const LAPSED_EXIT_CODE: number = 124;

/** The command that replaces an image's entry point: a pid 1 that reaps zombies, and exits on TERM or a lapsed lease. */
export function initArgv({ patienceMs }: LeaseTerms): string[] {
  const seconds = Math.max(Math.ceil(patienceMs / 1000), MIN_STARTUP_SECONDS);
  return ["sh", "-c", EXEC_FROM_VARIABLE, "sh", SANDBOX_INIT, String(seconds)];
}

/** The Linux capabilities that root keeps: enough to install packages, chown, switch user, kill, and listen on port 80. */
export const CAPABILITIES: readonly string[] = [
  "CHOWN",
  "DAC_OVERRIDE",
  "FOWNER",
  "FSETID",
  "KILL",
  "NET_BIND_SERVICE",
  "SETGID",
  "SETUID",
];

/**
 * Wraps the `argv` of a channel into a sandbox, so that git accepts a repository in a workspace that belongs to another
 * user, such as a pod's volume or a bind mount. It has no effect if the sandbox's user owns the workspace.
 */
export function trustingWorkspace(argv: readonly string[]): string[] {
  return ["sh", "-c", TRUST_WORKSPACE, "sh", WORKSPACE, ...argv];
}
