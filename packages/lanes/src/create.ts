import { realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError, err, type Logger, ok, type Result } from "@execenv/core";
import {
  checkOptions,
  commonOptionRules,
  isRecord,
  messageOf,
  type Rules,
  rules,
  show,
  typeName,
} from "@execenv/core/adapter";
import type { S3Credentials } from "@execenv/sessions/store";
import { type Adapter, isAdapter } from "./adapters/define.ts";
import { Entry } from "./config/entry.ts";
import { readConfig } from "./config/read.ts";
import type { LanesConfig } from "./config/shape.ts";
import { Variables } from "./config/variables.ts";
import type { LaneEvent } from "./events/types.ts";
import type { Lanes } from "./lanes.ts";
import { manageLanes } from "./manage.ts";
import { rememberConfig } from "./source/describe.ts";

/** Options of {@link loadLanes}. */
export interface LanesOptions {
  /** More types of lane. They win over the configuration's `adapters`. */
  adapters?: Readonly<Record<string, Adapter<never>>> | undefined;
  /** What `${VAR}` reads. `process.env` by default. */
  variables?: Readonly<Record<string, string | undefined>> | undefined;
  /** The logger of every env whose lane has none, and of pools and sessions. */
  logger?: Logger | undefined;
  /** Told of each open, call, save and release when it has ended. It is not waited for, and its failure is logged. */
  onEvent?: ((event: LaneEvent) => unknown) | undefined;
  /** Gives the key for each request to a bucket whose lane names none. A provider from the AWS SDK fits. */
  s3Credentials?: (() => S3Credentials | Promise<S3Credentials>) | undefined;
  /** Options for every lane of a type, by the type's name. A lane's own win. */
  defaults?: Readonly<Record<string, object>> | undefined;
  /** With `false`, no pool is filled, as suits a program that opens one env and exits. */
  warm?: boolean | undefined;
}

/** Options of {@link createLanes}. */
export interface CreateLanesOptions extends LanesOptions {
  /** Where relative local paths and `adapters` start. The process's folder by default. */
  baseDir?: string | undefined;
}

const lanesOptionRules: Rules<LanesOptions> = {
  adapters(value) {
    if (!isRecord(value)) return `must be an object, not ${typeName(value)}`;
    const wrong = Object.keys(value).find((name) => !isAdapter(value[name]));
    return wrong === undefined ? undefined : `must give ${show(wrong)} the result of defineAdapter({ create })`;
  },
  variables: (value) =>
    isRecord(value) && Object.values(value).every((entry) => entry === undefined || typeof entry === "string")
      ? undefined
      : "must be an object of strings",
  logger: commonOptionRules.logger,
  onEvent: rules.callback,
  s3Credentials: rules.callback,
  warm: rules.boolean,
  defaults: (value) =>
    isRecord(value) && Object.values(value).every(isRecord) ? undefined : "must be an object of options by type",
};

/**
 * Reads lanes from a YAML or JSON file. It starts nothing but warm pools, in the background. An error names the file,
 * the line and the key, and shows no secret.
 */
export async function loadLanes(path: string | URL, options: LanesOptions = {}): Promise<Result<Lanes, ConfigError>> {
  try {
    checkOptions("loadLanes", options, lanesOptionRules);
    const name = path instanceof URL ? fileURLToPath(path) : path;
    const problem = rules.path(name);
    if (problem) throw new ConfigError("config.invalid", `The path of the configuration ${problem}.`);
    // The parser takes longer to load than all the rest, and a caller of createLanes does not need it.
    const { parseFile } = await import("./file/parse.ts");
    const { data, file } = await parseFile(name);
    // From the real folder, `..` leads where the kernel would take it.
    return ok(build(new Entry(data, { folder: await realpath(dirname(name)), file }), options));
  } catch (thrown) {
    return err(asConfigError(thrown));
  }
}

/** Like {@link loadLanes}, from an object that has the shape and the meaning of the file. */
export function createLanes(config: LanesConfig, options: CreateLanesOptions = {}): Result<Lanes, ConfigError> {
  try {
    checkOptions("createLanes", options, { ...lanesOptionRules, baseDir: rules.path });
    return ok(build(new Entry(config, { folder: resolve(options.baseDir ?? ".") }), options));
  } catch (thrown) {
    return err(asConfigError(thrown));
  }
}

function build(root: Entry, options: LanesOptions): Lanes {
  const { adapters = {}, variables = process.env } = options;
  const config = readConfig(root, new Variables(variables), adapters);
  return rememberConfig(manageLanes(config, { ...options }), config);
}

function asConfigError(thrown: unknown): ConfigError {
  return thrown instanceof ConfigError
    ? thrown
    : new ConfigError("config.invalid", messageOf(thrown), { cause: thrown });
}
