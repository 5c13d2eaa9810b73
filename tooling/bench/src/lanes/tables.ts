import { describeFigure, describeGoal, formatTable, rounded } from "../report.ts";
import { DELAY_MS, ROUTES, type Route } from "../rig.ts";
import { AIMS, findingsOf } from "./aims.ts";
import { type LaneResult, nameOf, type Side, type Summary, type Workload } from "./measure.ts";

export const ROUTE_TITLES: Record<Route, string> = { loopback: "On loopback", delayed: `At ${DELAY_MS} ms` };

const TITLES: Record<Workload, string> = { exec: "exec", read: "4 KiB read", write: "4 KiB write", task: "Agent task" };

export const seconds = ({ total }: Summary): string => `${(total / 1000).toFixed(total < 10_000 ? 2 : 1)} s`;
const spread = ({ median, p99 }: Summary): string => `${rounded(median)} / ${rounded(p99)}`;

export function formatLanes(results: LaneResult[], machine: string): string {
  const headings = ["Lane", "Client", TITLES.exec, TITLES.read, TITLES.write, "A call of the task", TITLES.task];
  const tables = ROUTES.flatMap((route) => {
    const rows = results.filter((result) => result.route === route).flatMap(rowsOf);
    return rows.length > 0 ? [`### ${ROUTE_TITLES[route]}`, formatTable(headings, rows)] : [];
  });
  const failures = results.flatMap(({ lane, route, error }) =>
    error ? `${nameOf(lane, route)} FAILED: ${error}` : [],
  );
  return [...tables, `Measured on ${machine}.`, "### Targets", formatAims(results), ...failures].join("\n\n");
}

function rowsOf({ lane, sides }: LaneResult): string[][] {
  return sides.map(({ role, name, exec, read, write, task }) => [
    ...(role === "ours" ? [lane, `**${name}**`] : ["", name]),
    ...[exec, read, write, task].map(spread),
    seconds(task),
  ]);
}

function formatAims(results: LaneResult[]): string {
  const rows = AIMS.flatMap((aim) => {
    const findings = findingsOf(aim, results);
    const cells = ROUTES.map((route) => {
      const found = findings.find((finding) => finding.route === route);
      return found ? `${describeFigure(aim, found.figure)}: ${found.verdict}` : "";
    });
    return findings[0] ? [[TITLES[aim.workload], aim.lane, findings[0].peer, describeGoal(aim), ...cells]] : [];
  });
  return formatTable(
    ["Workload", "Lane", "Compared with", "Target", ...ROUTES.map((route) => ROUTE_TITLES[route])],
    rows,
  );
}

/**
 * The README's table. It compares each lane with its fastest peer, except hand-written protocol clients, on the lane's
 * usual route. SSH is shown on both routes.
 */
export function formatHeadline(results: LaneResult[]): string {
  const isNear = (lane: string): boolean => ["host", "docker", "adb"].includes(lane);
  const rows = results
    .filter(({ lane, route }) => lane === "ssh" || isNear(lane) === (route === "loopback"))
    .map(({ lane, route, sides }) => {
      const peers = sides.filter(({ role }) => role === "usual" || role === "tuned");
      const [peer] = peers.sort((a, b) => a.task.total - b.task.total);
      const times = (side: Side | undefined) => (side ? [`${rounded(side.exec.median)} ms`, seconds(side.task)] : []);
      return [nameOf(lane, route), ...times(sides[0]), peer?.name ?? "None", ...times(peer)];
    });
  return formatTable(["Lane", "`exec`", TITLES.task, "Peer", "Its `exec`", "Its task"], rows);
}
