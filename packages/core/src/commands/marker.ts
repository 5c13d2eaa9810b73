import { randomInt } from "node:crypto";

/** mksh's arithmetic uses signed 32-bit integers. */
const MAX_LIMIT = 2 ** 31 - 1;
const MIN_USABLE_LIMIT = 2 ** 20;

/**
 * Numbers by which a command's processes are found on Linux. They are set as the limit on file locks (`ulimit -x`),
 * which the kernel has not enforced since 2.4. Unlike a variable or a POSIX session, the limit survives `env -i` and
 * `setsid`, and `/proc/<pid>/limits` shows it.
 */
export interface ProcessMarkers {
  /** The hard limit, which identifies the env: all its commands have the same one. */
  readonly hard: number;
  /** Returns a new soft limit, which identifies one command. */
  nextSoft(): number;
}

/**
 * Picks an env's markers at random. `limits` is the text of `/proc/self/limits` on the target. A hard limit can only be
 * lowered, so an env inside another env's command picks a lower one. Returns `undefined` if the text has no such limit,
 * or it is too low.
 */
export function createProcessMarkers(limits: string): ProcessMarkers | undefined {
  const inherited = /^Max file locks +\S+ +(\S+)/m.exec(limits)?.[1];
  const ceiling = inherited === "unlimited" ? MAX_LIMIT : Math.min(Number(inherited), MAX_LIMIT);
  if (!(ceiling >= MIN_USABLE_LIMIT)) return undefined;
  return processMarkersOf(randomInt(Math.floor(ceiling / 2), ceiling));
}

/** The markers of an env whose hard limit has already been picked, on the target. */
export function processMarkersOf(hard: number): ProcessMarkers {
  let issued = 0;
  return { hard, nextSoft: () => hard - 1 - (issued++ % (hard - 1)) };
}
