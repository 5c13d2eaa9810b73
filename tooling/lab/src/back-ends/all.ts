import { installObstacle } from "../programs/install.ts";
import { isUp, readRecord } from "../state/records.ts";
import { namespaceObstacle } from "../system/machine.ts";
import { adb } from "./adb.ts";
import type { BackEnd } from "./back-end.ts";
import { device } from "./device.ts";
import { docker } from "./docker.ts";
import { e2b } from "./e2b.ts";
import { k8s } from "./k8s.ts";
import { s3 } from "./s3.ts";
import { ssh } from "./ssh.ts";
import { userlands } from "./userlands.ts";

export const BACK_ENDS: ReadonlyMap<string, BackEnd> = new Map(
  Object.entries({ ssh, userlands, docker, k8s, e2b, adb, device, s3 }),
);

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

/** The address of the contributor's own daemon or cluster, if they have named one for this back end. */
export function borrowedAddress({ borrowing }: BackEnd): string | undefined {
  return (borrowing && process.env[borrowing.variable]) || undefined;
}

/** Tests must never run against one daemon when the contributor has named another. Gives the reason if they would. */
export function borrowingConflict(name: string, backEnd: BackEnd): string | undefined {
  const wanted = borrowedAddress(backEnd);
  if (wanted === undefined || !isUp(name) || readRecord(name)?.borrowed === wanted) return undefined;
  return `The lab's ${name} is up, but not on ${backEnd.borrowing?.variable}. Run: npm run lab -- down ${name}`;
}

/** Why a back end cannot start here, with the remedy. */
export function obstacleTo(backEnd: BackEnd): string | undefined {
  if (borrowedAddress(backEnd) !== undefined) return undefined;
  const obstacle = namespaceObstacle() ?? installObstacle() ?? backEnd.obstacle?.();
  if (obstacle === undefined || backEnd.borrowing === undefined) return obstacle;
  return `${obstacle} Or set ${backEnd.borrowing.variable} to use one of your own; see docs/lab.md.`;
}
