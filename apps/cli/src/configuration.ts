import { lstatSync } from "node:fs";
import { type Logger, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import type { PullProgress } from "@execenv/docker";
import { createLanes, type Lanes, type LanesOptions, loadLanes } from "@execenv/lanes";
import { megabytes } from "./format.ts";
import { complain } from "./output.ts";
import { reportProgress } from "./progress.ts";
import { laneOfShorthand, SHORTHANDS } from "./shorthand.ts";

export const FILE_NAMES: readonly string[] = ["execenv.yaml", "execenv.yml", "execenv.json"];

const warn = (message: string): void => void complain(message);
const logger: Logger = { warn, error: warn };

function onPullProgress({ image, status, currentBytes, totalBytes }: PullProgress): void {
  const part = currentBytes && totalBytes ? ` ${megabytes(currentBytes)} of ${megabytes(totalBytes)}` : "";
  reportProgress(`Pulling ${image}: ${status}${part}`);
}

/** The configuration file that applies, if any. */
export function findFile(config: string | undefined): string | undefined {
  return config ?? (process.env.EXECENV_CONFIG || fileInThisFolder());
}

/** The lanes of the configuration, and any that a name spells out. */
export class Catalogue {
  /** Only where there is no configuration at all does the host stand in. */
  readonly configured: Lanes;
  readonly #hasFile: boolean;
  readonly #options: LanesOptions;
  readonly #spelled: Map<string, Lanes> = new Map();

  private constructor(configured: Lanes, hasFile: boolean, options: LanesOptions) {
    this.configured = configured;
    this.#hasFile = hasFile;
    this.#options = options;
  }

  static async load(config: string | undefined, defaults: LanesOptions["defaults"]): Promise<Catalogue> {
    // A run opens few envs, so a pool would only delay its exit.
    const options = { logger, warm: false, defaults: { docker: { onPullProgress }, ...defaults } };
    const file = findFile(config);
    const lanes =
      file === undefined
        ? createLanes({ version: 1, lanes: { host: { type: "host" } } }, options)
        : await loadLanes(file, options);
    return new Catalogue(unwrap(lanes), file !== undefined, options);
  }

  /** The lanes among which `name` is. One of the configuration wins over a shorthand. */
  having(name: string | undefined): Lanes {
    if (name === undefined || this.configured.names.includes(name)) return this.configured;
    const lane = laneOfShorthand(name);
    if (!lane && this.#hasFile) return this.configured;
    if (!lane) {
      const advice = `Write one with execenv init, pass --config FILE, or name ${SHORTHANDS}`;
      throw new Error(`There is no lane ${show(name)}, since this folder has no execenv.yaml. ${advice}.`);
    }
    const lanes =
      this.#spelled.get(name) ?? unwrap(createLanes({ version: 1, lanes: { [name]: lane } }, this.#options));
    this.#spelled.set(name, lanes);
    return lanes;
  }

  async close(): Promise<void> {
    await Promise.all([this.configured, ...this.#spelled.values()].map((lanes) => lanes.close()));
  }
}

function fileInThisFolder(): string | undefined {
  // A dangling link counts as a file, so that it is an error and not a reason to run on the host.
  const found = FILE_NAMES.filter((name) => lstatSync(name, { throwIfNoEntry: false }));
  if (found.length > 1) throw new Error(`This folder has ${found.join(" and ")}. Remove one, or pass --config FILE.`);
  return found[0];
}
