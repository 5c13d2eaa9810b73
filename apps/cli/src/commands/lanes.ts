import { unwrap } from "@execenv/core";
import { printable } from "@execenv/core/adapter";
import type { LaneInfo, Lanes } from "@execenv/lanes";
import type { ReportFlags } from "../command-line/flags.ts";
import { table, toJson } from "../output/format.ts";
import { withLanes } from "../run/with-lanes.ts";

/** Lists the configuration's lanes, or shows the settings of the lane `name`. It opens no lane. */
export function lanes(name: string | undefined, { config, json }: ReportFlags): Promise<number> {
  return withLanes({ config, lane: name }, async ({ available, print }) => {
    if (name === undefined) {
      const { configured } = available;
      await print("stdout", json ? toJson({ lanes: describe(configured) }) : tableOfLanes(configured));
    } else {
      const settings = unwrap(available.containing(name).settings(name));
      await print("stdout", json ? toJson(settings) : await toYaml(settings));
    }
    return 0;
  });
}

/** Each value is on one line, with its control characters escaped. */
async function toYaml(value: object): Promise<string> {
  const { stringify } = await import("yaml");
  return stringify(value, { lineWidth: 0, blockQuote: false }).split("\n").map(printable).join("\n");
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
