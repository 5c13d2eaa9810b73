import { dirname } from "node:path";
import { type Logger, unwrap } from "@execenv/core";
import { show } from "@execenv/core/adapter";
import type { PullProgress } from "@execenv/docker";
import {
  createLanes,
  describeSource,
  type Lanes,
  type LanesOptions,
  type LanesSource,
  loadLanes,
  namesBelow,
  realLocation,
} from "@execenv/lanes";
import { laneOfShorthand, SHORTHANDS, TYPE_NAMES } from "../command-line/shorthand.ts";
import { megabytes } from "../output/format.ts";
import { reportProgress } from "../output/progress.ts";
import { complain } from "../output/write.ts";
import { fileJustOutOfReach, findFile, namedFile } from "./find-file.ts";
import { passesThrough } from "./fingerprint.ts";
import { beginExposure, type Exposure, refuseIfChanged, refuseIfHidden } from "./trust.ts";

/** What the command line says about where to run. */
export interface LaneChoice {
  config?: string | undefined;
  /** Every lane that the command will use. Without it, that is the configuration's choice. */
  lane?: string | readonly string[] | undefined;
  defaults?: LanesOptions["defaults"];
}

const warn = (message: string): void => void complain(message);
const logger: Logger = { warn, error: warn };

function onPullProgress({ image, status, currentBytes, totalBytes }: PullProgress): void {
  const part = currentBytes && totalBytes ? ` ${megabytes(currentBytes)} of ${megabytes(totalBytes)}` : "";
  reportProgress(`Pulling ${image}: ${status}${part}`);
}

/** The lanes of the configuration, and any that a name spells out. */
export class Catalogue {
  /** Without a file, there is one lane: the host. */
  readonly configured: Lanes;
  /** The file, if one was read. */
  readonly source: LanesSource | undefined;
  readonly #options: LanesOptions;
  readonly #spelled: Map<string, Lanes> = new Map();
  readonly #opened: Set<string | undefined> = new Set();
  readonly #exposures: (Exposure | undefined)[] = [];

  private constructor(configured: Lanes, options: LanesOptions) {
    this.configured = configured;
    this.source = describeSource(configured);
    this.#options = options;
  }

  /** What the user has named decides. A file that is merely found is not read if every lane is spelled out. */
  static async load({ config, lane, defaults }: LaneChoice): Promise<Catalogue> {
    // A run opens few envs, so a pool would only delay its exit.
    const options = { logger, warm: false, defaults: { docker: { onPullProgress }, ...defaults } };
    const names = lane === undefined ? undefined : [lane].flat();
    const named = namedFile(config);
    const file = named ?? (names?.every(laneOfShorthand) ? undefined : findFile());
    if (file === undefined) {
      if (names === undefined) refuseHostByAccident();
      return new Catalogue(unwrap(createLanes({ version: 1, lanes: { host: { type: "host" } } }, options)), options);
    }
    const catalogue = new Catalogue(unwrap(await loadLanes(file, options)), options);
    if (catalogue.source) refuseIfChanged(catalogue.source, named);
    if (named === undefined) refuseIfHidden(file);
    for (const { name, type } of catalogue.configured.describe().filter(({ name }) => names?.includes(name))) {
      if (laneOfShorthand(name))
        await complain(`${show(name)} is taken as it is spelled. Rename that lane of ${show(file)} to use it.`);
      else if (named === undefined) refuseMisleadingName(file, name, type);
    }
    return catalogue;
  }

  /** The lanes among which `name` is. A shorthand means only itself, whatever the configuration has. */
  having(name: string | undefined): Lanes {
    if (name === undefined) return this.configured;
    const lane = laneOfShorthand(name);
    if (!lane) {
      if (this.source || this.configured.names.includes(name)) return this.configured;
      const advice = `Write one with execenv init, pass --config FILE, or name ${SHORTHANDS}`;
      throw new Error(`There is no lane ${show(name)}, since no execenv.yaml was found. ${advice}.`);
    }
    const lanes =
      this.#spelled.get(name) ?? unwrap(createLanes({ version: 1, lanes: { [name]: lane } }, this.#options));
    this.#spelled.set(name, lanes);
    return lanes;
  }

  /** Like {@link having}, for a lane that is about to be opened. It first notes where on this machine that can write. */
  forOpening(name: string | undefined): Lanes {
    const lanes = this.having(name);
    const meant = name ?? lanes.defaultLane;
    const isOfFile = lanes === this.configured && lanes.names.includes(meant ?? "");
    if (isOfFile && this.source && !this.#opened.has(meant)) {
      this.#exposures.push(beginExposure(this.source, this.source.writableFolders(meant)));
      this.#opened.add(meant);
    }
    return lanes;
  }

  /** Notes that a lane's files are about to be copied into a folder here, if they could change or add a configuration. */
  expectFilesIn(path: string): void {
    if (!this.source) return;
    const folder = realLocation(path);
    const isInProject = namesBelow(realLocation(dirname(this.source.path)), folder) !== undefined;
    if (isInProject || this.source.pathsRead().some((read) => passesThrough(folder, read)))
      this.#exposures.push(beginExposure(this.source, [folder]));
  }

  async close(): Promise<void> {
    await Promise.all([this.configured, ...this.#spelled.values()].map((lanes) => lanes.close()));
    for (const exposure of this.#exposures) await exposure?.end();
  }
}

/** With no file, the default lane is the host. That must not happen where the user has reason to expect a file. */
function refuseHostByAccident(): void {
  refuseIfHidden(undefined);
  const file = fileJustOutOfReach();
  if (file === undefined) return;
  throw new Error(
    `${show(file)} is not used here, since a configuration is looked for only in this folder and its repository. Pass it with --config, or --lane host for this machine.`,
  );
}

/** `--lane docker` must not be this machine, nor `--lane host` another, because of a file that came with a checkout. */
function refuseMisleadingName(file: string, name: string, type: string): void {
  if (!TYPE_NAMES.includes(name) || (name === "host") === (type === "host")) return;
  throw new Error(
    `The lane ${show(name)} of ${show(file)} has the type ${show(type)}. Rename it, or pass --config ${file} if that is meant.`,
  );
}
