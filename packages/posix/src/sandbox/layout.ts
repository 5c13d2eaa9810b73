import { SANDBOX_INIT } from "../programs.generated.ts";
import type { LeaseTerms } from "../transport.ts";

/** The working folder of every sandbox that an adapter creates. */
export const WORKSPACE: string = "/workspace";

/** Takes the script out of the command line, where a `pkill -f sleep` would find it. */
const START_AGAIN = `export _init="$1"; exec sh -c 'eval "$_init"' sh "$2"`;
/** Room for the engine's first shells to start, however short the lease. */
const MIN_UNCLAIMED_SECONDS = 10;

/** The status with which {@link initArgv} ends when the lease has lapsed. */
export const LAPSED_EXIT_CODE: number = 124;

/** What replaces an image's entry point: a pid 1 that reaps zombies, and ends at once on TERM and with the lease. */
export function initArgv({ patienceMs }: LeaseTerms): string[] {
  const seconds = Math.max(Math.ceil(patienceMs / 1000), MIN_UNCLAIMED_SECONDS);
  return ["sh", "-c", START_AGAIN, "sh", SANDBOX_INIT, String(seconds)];
}

/** All that root keeps: enough to install packages, hand files over, change user, end processes and serve port 80. */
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
