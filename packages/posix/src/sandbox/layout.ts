import { SANDBOX_INIT } from "../programs.generated.ts";

/** The working folder of every sandbox that an adapter creates. */
export const WORKSPACE: string = "/workspace";

/** Takes the script out of the command line, where a `pkill -f sleep` would find it. */
const START_AGAIN = `export _init="$1"; exec sh -c 'eval "$_init"'`;

/** What replaces an image's entry point: a pid 1 that reaps zombies and ends at once on TERM. */
export const INIT_ARGV: readonly string[] = ["sh", "-c", START_AGAIN, "sh", SANDBOX_INIT];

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
