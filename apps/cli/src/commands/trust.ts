import { unwrap } from "@execenv/core";
import { printable } from "@execenv/core/adapter";
import { loadLanes } from "@execenv/lanes";
import { configFileOf } from "@execenv/lanes/internal";
import type { LaneFlags } from "../command-line/flags.ts";
import { findFile, namedFile } from "../configuration/find-file.ts";
import * as records from "../configuration/trust.ts";
import { write } from "../output/write.ts";
import { tableOfLanes } from "./lanes.ts";

/** Confirms a configuration that has changed while a sandbox could write to it, and shows its lanes. */
export async function trust({ config }: LaneFlags): Promise<number> {
  const named = namedFile(config);
  const file = named ?? findFile();
  const removed = named === undefined ? records.trustRemovals(file) : [];
  for (const path of removed) await write("stdout", `Noted that ${printable(path)} is gone.\n`);
  if (file === undefined && removed.length > 0) return 0;
  if (file === undefined) throw new Error("No configuration was found. Name it with --config FILE.");
  await using lanes = unwrap(await loadLanes(file, { warm: false }));
  const source = configFileOf(lanes);
  if (source) records.trust(source);
  await write("stdout", `Trusted ${printable(file)} as it is now.\n${tableOfLanes(lanes)}`);
  return 0;
}
