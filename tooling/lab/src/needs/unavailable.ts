import { BACK_ENDS, backEndOf, LANE_NAMES, obstacleTo } from "../back-ends/all.ts";
import { installObstacle, isInstalled } from "../programs/install.ts";
import { isUp, readRecord } from "../state/records.ts";
import { isRoot, namespaceObstacle } from "../system/machine.ts";

/** Carries the reason why a back end did not come up from vitest's global setup to its workers. */
export function failureVariable(backEnd: string): string {
  return `EXECENV_LAB_FAILURE_${backEnd.toUpperCase()}`;
}

/**
 * Why a need is not met, with the remedy, or `undefined` if it is. With `CI=true` it throws instead, so that a missing
 * back end fails the run. A need is `root`, `sshd` (for `startSshd`), `target` (for `startTarget`), `non-root` (for
 * `runNodeAsUser`), `own-docker` or `own-k8s` (for `IMAGES` and `publishImage`), or a lane's or back end's name.
 */
export function unavailable(need: string): string | undefined {
  const obstacle = unmet(need);
  if (obstacle !== undefined && process.env.CI === "true") throw new Error(`CI must not skip "${need}". ${obstacle}`);
  return obstacle;
}

/** Skips a vitest test, with the reason and the remedy, unless each need is met. {@link unavailable} lists the needs. */
export function needs(context: { skip(condition: boolean, note?: string): void }, ...wanted: string[]): void {
  const obstacle = wanted.map(unavailable).find(Boolean);
  context.skip(obstacle !== undefined, obstacle);
}

function unmet(need: string): string | undefined {
  switch (need) {
    case "host":
      return undefined;
    case "root":
      return isRoot() ? undefined : "This needs root. Run the same command as root.";
    case "non-root":
      return isRoot() ? namespaceObstacle() : undefined;
    case "sshd":
    case "target":
      return (
        namespaceObstacle() ?? installObstacle() ?? (isInstalled() ? undefined : process.env[failureVariable("ssh")])
      );
    case "own-docker":
    case "own-k8s":
      return notOwn(need.slice("own-".length));
    default:
      return notUp(need);
  }
}

function notUp(need: string): string | undefined {
  const name = backEndOf(need) ?? need;
  const backEnd = BACK_ENDS.get(name);
  if (backEnd === undefined) {
    const known = new Set([
      "root",
      "non-root",
      "sshd",
      "target",
      "own-docker",
      "own-k8s",
      ...LANE_NAMES,
      ...BACK_ENDS.keys(),
    ]);
    throw new Error(`Unknown need ${JSON.stringify(need)}. Use ${[...known].join(", ")}.`);
  }
  const failure = process.env[failureVariable(name)];
  if (isUp(name)) return failure;
  return obstacleTo(backEnd) ?? failure ?? `The lab's ${need} is not up. Run: npm run lab -- up ${name}`;
}

function notOwn(name: string): string | undefined {
  if (!isUp(name) || readRecord(name)?.borrowed === undefined) return notUp(name);
  const variable = BACK_ENDS.get(name)?.borrowing?.variable;
  return `This needs the registry and images of the lab's own ${name}. Take the lab down, and run without ${variable}.`;
}
