import type { LaneInfo, Lanes } from "@execenv/lanes";
import type { ReportFlags } from "../command-line/flags.ts";
import { table, toJson } from "../output/format.ts";
import { withLanes } from "../run/with-lanes.ts";

/** Lists the configuration's lanes, and starts none. */
export function lanes({ config, json }: ReportFlags): Promise<number> {
  return withLanes({ config }, async ({ available: { configured }, print }) => {
    await print("stdout", json ? toJson({ lanes: describe(configured) }) : tableOfLanes(configured));
    return 0;
  });
}

export function tableOfLanes(configured: Lanes): string {
  const rows = describe(configured).map((lane) => [
    lane.name,
    lane.type,
    lane.default ? "yes" : "",
    lane.guarded ? "yes" : "",
    lane.store ?? "",
  ]);
  return table(["NAME", "TYPE", "DEFAULT", "POLICY", "SNAPSHOTS"], rows);
}

function describe(configured: Lanes): (LaneInfo & { default: boolean })[] {
  return configured.describe().map((lane) => ({ ...lane, default: lane.name === configured.defaultLane }));
}
