import { assess, type Goal } from "../benchmark.ts";
import { ROUTES, type Route } from "../rig.ts";
import type { LaneResult, Role, Side, Workload } from "./measure.ts";

/** A target for a lane's time, relative to a peer or to the baseline. */
interface Aim extends Goal {
  lane: string;
  workload: Workload;
  against: Role;
  routes: readonly Route[];
}

type Finding = { route: Route; peer: string } & ReturnType<typeof assess>;

const LANES = ["host", "ssh", "docker", "k8s", "e2b", "device", "adb"];
const CONTAINERS = ["docker", "k8s"];

const asFast = (atLeast: number): Goal => ({ figure: "speed", target: { atLeast, unit: "×" } });
const within = (atMost: number): Goal => ({ figure: "time", target: { atMost, unit: "×" } });
const aim = (
  lanes: string[],
  workload: Workload,
  against: Role,
  goal: Goal,
  routes: readonly Route[] = ["loopback"],
): Aim[] => lanes.map((lane) => ({ lane, workload, against, routes, ...goal }));

export const AIMS: Aim[] = [
  ...aim(CONTAINERS, "task", "usual", asFast(15)),
  ...aim(["ssh"], "task", "tuned", asFast(2.5), ["delayed"]),
  ...aim(["ssh"], "task", "byHand", asFast(2.5), ["delayed"]),
  ...aim(LANES, "exec", "floor", within(1.5), ROUTES),
  ...aim(LANES, "write", "floor", { figure: "extra", target: { under: 3, unit: "ms" } }, ROUTES),
  ...aim(["host"], "exec", "usual", within(1)),
  ...aim(["ssh"], "exec", "tuned", within(1.25)),
  ...aim(["ssh", ...CONTAINERS], "exec", "usual", asFast(10)),
  ...aim(["adb"], "exec", "usual", asFast(1), ROUTES),
  ...aim(["e2b"], "task", "usual", within(1.3), ["delayed"]),
];

/** One finding for each of the aim's routes that was measured. A call counts by its median, and the task as a whole. */
export function findingsOf(aim: Aim, results: LaneResult[]): Finding[] {
  const timeOf = (side: Side): number => side[aim.workload][aim.workload === "task" ? "total" : "median"];
  return results.flatMap(({ lane, route, sides }) => {
    const [ours, peer] = ["ours", aim.against].map((role) => sides.find((side) => side.role === role));
    if (lane !== aim.lane || !aim.routes.includes(route) || !ours || !peer) return [];
    return { route, peer: peer.name, ...assess(aim, timeOf(ours), timeOf(peer)) };
  });
}
