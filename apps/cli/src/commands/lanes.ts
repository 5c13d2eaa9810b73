import type { ReportFlags } from "../flags.ts";
import { table, toJson } from "../format.ts";
import { withLanes } from "../with-lanes.ts";

/** Lists the configuration's lanes, and starts none. */
export function lanes(flags: ReportFlags): Promise<number> {
  return withLanes(flags, async ({ catalogue: { configured }, print }) => {
    const found = configured.describe().map((lane) => ({ ...lane, default: lane.name === configured.defaultLane }));
    const rows = found.map((lane) => [
      lane.name,
      lane.type,
      lane.default ? "yes" : "",
      lane.guarded ? "yes" : "",
      lane.store ?? "",
    ]);
    await print(
      "stdout",
      flags.json ? toJson({ lanes: found }) : table(["NAME", "TYPE", "DEFAULT", "POLICY", "SNAPSHOTS"], rows),
    );
    return 0;
  });
}
