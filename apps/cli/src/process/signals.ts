import { Interruption } from "./exit.ts";

/** Calls `stop` on SIGINT, SIGTERM and SIGHUP. A second signal does not force an exit: npm delivers Ctrl-C twice. */
export function onInterruption(stop: (reason: Interruption) => void): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(signal, () => stop(new Interruption(signal)));
}
