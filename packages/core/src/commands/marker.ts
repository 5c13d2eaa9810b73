import { randomInt } from "node:crypto";

/** mksh counts in 32 bits with a sign. */
const MAX_LIMIT = 2 ** 31 - 1;
const MIN_USABLE_LIMIT = 2 ** 20;

/**
 * The one mark that a command carries on Linux: its limit on file locks, which the kernel has not enforced since 2.4.
 * Unlike a variable or a session, it outlives `env -i` and `setsid`, and `/proc/<pid>/limits` shows it.
 */
export interface ProcessMarkers {
  /** The hard limit of all of one env's commands. */
  readonly hard: number;
  /** A soft limit for one more command. */
  nextSoft(): number;
}

/**
 * Draws an env's markers. `limits` is the text of `/proc/self/limits` on the target. A hard limit can only fall, so an
 * env inside another's command draws below that one's. Without the file, or room below the limit, there are none.
 */
export function createProcessMarkers(limits: string): ProcessMarkers | undefined {
  const inherited = /^Max file locks +\S+ +(\S+)/m.exec(limits)?.[1];
  const ceiling = inherited === "unlimited" ? MAX_LIMIT : Math.min(Number(inherited), MAX_LIMIT);
  if (!(ceiling >= MIN_USABLE_LIMIT)) return undefined;
  return processMarkersOf(randomInt(Math.floor(ceiling / 2), ceiling));
}

/**
 * The markers of an env whose hard limit was drawn on the target.
 *
 * @internal
 */
export function processMarkersOf(hard: number): ProcessMarkers {
  let issued = 0;
  return { hard, nextSoft: () => hard - 1 - (issued++ % (hard - 1)) };
}
