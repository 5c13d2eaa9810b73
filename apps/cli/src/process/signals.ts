import { Interruption } from "./exit.ts";

/** Calls `stop` at Ctrl-C, TERM and HUP. A repeat does not cut a clean-up short: under npm, one Ctrl-C arrives twice. */
export function onInterruption(stop: (reason: Interruption) => void): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(signal, () => stop(new Interruption(signal)));
}
