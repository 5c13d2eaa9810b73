import { backEndOf, LANE_NAMES } from "./back-ends/all.ts";
import { installObstacle, isInstalled } from "./install.ts";
import { isRoot, namespaceObstacle } from "./machine.ts";
import { isUp } from "./state.ts";

/** Carries the reason why the lab did not come up from vitest's global setup to its workers. */
export const FAILURE_VARIABLE = "EXECENV_LAB_FAILURE";

/**
 * Why a need is not met, with the remedy, or `undefined` if it is. With `CI=true` it throws instead, so that a missing
 * back end fails the run. A need is `root`, `sshd` (for `startSshd`), `target` (for `startTarget`), `non-root` (for
 * `runNodeAsUser`) or a lane's name.
 */
export function unavailable(need: string): string | undefined {
  const obstacle = obstacleTo(need);
  if (obstacle !== undefined && process.env.CI === "true") throw new Error(`CI must not skip "${need}". ${obstacle}`);
  return obstacle;
}

function obstacleTo(need: string): string | undefined {
  const failure = process.env[FAILURE_VARIABLE];
  switch (need) {
    case "host":
      return undefined;
    case "root":
      return isRoot() ? undefined : "This needs root. Run the same command as root.";
    case "non-root":
      return isRoot() ? namespaceObstacle() : undefined;
    case "sshd":
    case "target":
      return namespaceObstacle() ?? installObstacle() ?? (isInstalled() ? undefined : failure);
  }
  const backEnd = backEndOf(need);
  if (backEnd === undefined) {
    throw new Error(
      `Unknown need ${JSON.stringify(need)}. Use root, non-root, sshd, target, ${LANE_NAMES.join(", ")}.`,
    );
  }
  if (isUp(backEnd)) return undefined;
  return namespaceObstacle() ?? failure ?? `The lab's lane ${need} is not up. Run: npm run lab -- up ${backEnd}`;
}
