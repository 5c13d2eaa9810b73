import { BACK_ENDS, backEndOf, borrowingConflict, LANE_NAMES, obstacleTo } from "../back-ends/all.ts";
import { installObstacle, isInstalled } from "../programs/install.ts";
import { isUp, readRecord } from "../state/records.ts";
import { isRoot, namespaceObstacle } from "../system/machine.ts";
import { declare } from "./declared.ts";
import { requestStart } from "./start-requests.ts";

/** The needs that are not the name of a lane or back end. Each gives the reason why it is not met. */
const OTHER_NEEDS: ReadonlyMap<string, () => string | undefined> = new Map(
  Object.entries({
    host: () => undefined,
    root: () => (isRoot() ? undefined : "This needs root. Run the same command as root."),
    "non-root": () => (isRoot() ? namespaceObstacle() : undefined),
    sshd: privateBoxObstacle,
    target: privateBoxObstacle,
    "own-docker": () => startOwn("docker"),
    "own-k8s": () => startOwn("k8s"),
  }),
);

/**
 * Declares what a test needs, and starts the back ends for it. Skips the test, with the reason and the remedy, if a need
 * is not met. With `CI=true` it throws instead.
 *
 * A need is a lane's or back end's name, `root`, `sshd` (for `startSshd`), `target` (for `startTarget`), `non-root` (for
 * `runNodeAsUser`), or `own-docker` or `own-k8s` (for `IMAGES` and `publishImage`).
 */
export function needs(context: { skip(condition: boolean, note?: string): void }, ...wanted: string[]): void {
  const obstacle = wanted.map(unavailable).find(Boolean);
  context.skip(obstacle !== undefined, obstacle);
}

/** Like {@link needs}, for code outside a test: it returns the reason to skip, or `undefined` if the need is met. */
export function unavailable(need: string): string | undefined {
  const obstacle = OTHER_NEEDS.has(need) ? OTHER_NEEDS.get(need)?.() : start(need);
  if (obstacle !== undefined && process.env.CI === "true") throw new Error(`CI must not skip "${need}". ${obstacle}`);
  return obstacle;
}

/**
 * Like {@link needs}, but skips nothing. Starting a back end blocks the event loop for seconds, so a file whose
 * concurrent tests depend on timers calls this before its first test.
 */
export function startBackEnds(...wanted: string[]): void {
  for (const need of wanted) unavailable(need);
}

/** A private server or target needs only the lab's programs. If they are missing, a back end's failure says why. */
function privateBoxObstacle(): string | undefined {
  return namespaceObstacle() ?? installObstacle() ?? (isInstalled() ? undefined : requestStart("userlands"));
}

/** Returns the reason if the back end, or the lane's back end, is not up afterwards. */
function start(need: string): string | undefined {
  const name = backEndOf(need) ?? need;
  const backEnd = BACK_ENDS.get(name);
  if (backEnd === undefined) {
    const known = new Set([...OTHER_NEEDS.keys(), ...LANE_NAMES, ...BACK_ENDS.keys()]);
    throw new Error(`Unknown need ${JSON.stringify(need)}. Use ${[...known].join(", ")}.`);
  }
  declare(name);
  const obstacle = isUp(name) ? borrowingConflict(name, backEnd) : (obstacleTo(backEnd) ?? requestStart(name));
  return obstacle ?? (isUp(name) ? undefined : `The lab's ${need} is not up. Run: npm run lab -- up ${name}`);
}

/** Like `start`, but a contributor's own daemon or cluster does not meet the need. */
function startOwn(name: string): string | undefined {
  const obstacle = start(name);
  if (obstacle !== undefined || readRecord(name)?.borrowed === undefined) return obstacle;
  const variable = BACK_ENDS.get(name)?.borrowing?.variable;
  return `This needs the registry and images of the lab's own ${name}. Take the lab down, and run without ${variable}.`;
}
