import { lstatSync } from "node:fs";
import { type Logger, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import { createLanes, type Lanes, loadLanes } from "@execenv/lanes";
import { complain } from "./output.ts";

/** The flags that every command takes. */
export interface LaneFlags {
  lane?: string;
  config?: string;
}

const FILE_NAMES = ["execenv.yaml", "execenv.yml", "execenv.json"];

const warn = (message: string): void => void complain(message);
const logger: Logger = { warn, error: warn };
/** A run opens one env at most, so a pool would only delay its exit. */
const options = { logger, warm: false };

/** The lanes of the configuration that applies. Only where there is none at all does the host stand in. */
export async function findLanes({ lane = "host", config }: LaneFlags): Promise<Lanes> {
  const file = config ?? (process.env.EXECENV_CONFIG || fileInThisFolder());
  if (file !== undefined) return unwrap(await loadLanes(file, options));
  if (lane === "host") return unwrap(createLanes({ version: 1, lanes: { host: { type: "host" } } }, options));
  throw new Error(
    `There is no lane ${show(lane)}, since this folder has no execenv.yaml. Write one, or pass --config FILE.`,
  );
}

function fileInThisFolder(): string | undefined {
  // A dangling link counts as a file, so that it is an error and not a reason to run on the host.
  const found = FILE_NAMES.filter((name) => lstatSync(name, { throwIfNoEntry: false }));
  if (found.length > 1) throw new Error(`This folder has ${found.join(" and ")}. Remove one, or pass --config FILE.`);
  return found[0];
}
