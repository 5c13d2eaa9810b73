import type { BackEnd } from "./back-end.ts";
import { ssh } from "./ssh.ts";
import { userlands } from "./userlands.ts";

export const BACK_ENDS: ReadonlyMap<string, BackEnd> = new Map(Object.entries({ ssh, userlands }));

/** Every lane that the lab can have, whether or not it is up. The host needs no back end. */
export const LANE_NAMES: readonly string[] = ["host", ...[...BACK_ENDS.values()].flatMap(({ lanes }) => lanes)];

export function backEndOf(lane: string): string | undefined {
  return [...BACK_ENDS].find(([, { lanes }]) => lanes.includes(lane))?.[0];
}

/** The back ends with these names, or with lanes of these names. No name means all of them. */
export function selectBackEnds(names: readonly string[]): [string, BackEnd][] {
  const unknown = names.find((name) => !BACK_ENDS.has(name) && !LANE_NAMES.includes(name));
  if (unknown !== undefined) {
    throw new Error(`The lab has no back end ${JSON.stringify(unknown)}. Use: ${[...BACK_ENDS.keys()].join(", ")}.`);
  }
  const wanted = names.map((name) => backEndOf(name) ?? name);
  return [...BACK_ENDS].filter(([name]) => names.length === 0 || wanted.includes(name));
}
