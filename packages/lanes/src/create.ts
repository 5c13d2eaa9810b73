import { realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError, err, ok, type Result } from "@execenv/core";
import {
  checkOptions,
  commonOptionRules,
  isRecord,
  messageOf,
  type OptionsOf,
  type Rule,
  rules,
  show,
  typeName,
} from "@execenv/core/adapter";
import type { S3Credentials } from "@execenv/sessions";
import { type Adapter, isAdapter } from "./adapters/define.ts";
import { Entry } from "./config/entry.ts";
import { readConfig } from "./config/read.ts";
import type { LanesConfig } from "./config/shape.ts";
import { Variables } from "./config/variables.ts";
import type { LaneEvent } from "./events/types.ts";
import type { Lanes } from "./lanes.ts";
import { manageLanes } from "./manage.ts";
import { rememberConfig } from "./source/describe.ts";

const adaptersRule: Rule<Readonly<Record<string, Adapter<never>>>> = (value) => {
  if (!isRecord(value)) return `must be an object, not ${typeName(value)}`;
  const wrong = Object.keys(value).find((name) => !isAdapter(value[name]));
  return wrong === undefined ? undefined : `must give ${show(wrong)} the result of defineAdapter({ create })`;
};

/** The message shows no value, since the object may hold secrets. */
function recordOf<T>(description: string, test: (entry: unknown) => boolean): Rule<Readonly<Record<string, T>>> {
  return (value) => (isRecord(value) && Object.values(value).every(test) ? undefined : `must be ${description}`);
}

const lanesOptionRules = {
  /** More types of lane. They win over the configuration's `adapters`. */
  adapters: adaptersRule,
  /** What `${VAR}` reads. `process.env` by default. */
  variables: recordOf<string | undefined>(
    "an object of strings",
    (entry) => entry === undefined || typeof entry === "string",
  ),
  /** The logger of every env whose lane has none, and of pools and sessions. */
  logger: commonOptionRules.logger,
  /** Called at the end of each open, call, save and release. It is not awaited, and its errors are logged. */
  onEvent: rules.callback as Rule<(event: LaneEvent) => unknown>,
  /** Gives the access key for each S3 request, unless the lane has its own key. A credential provider from the AWS SDK works. */
  s3Credentials: rules.callback as Rule<() => S3Credentials | Promise<S3Credentials>>,
  /** Options for every lane of a type, by the type's name. A lane's own options win. */
  defaults: recordOf<object>("an object of options by type", isRecord),
  /** With `false`, no pool is filled, which suits a program that opens one env and exits. */
  warm: rules.boolean,
};

/** Options of {@link loadLanes}. */
export interface LanesOptions extends OptionsOf<typeof lanesOptionRules> {}

/** Options of {@link createLanes}. */
export interface CreateLanesOptions extends LanesOptions {
  /** Where relative local paths and `adapters` start. The process's folder by default. */
  baseDir?: string | undefined;
}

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
    // Links in the folder's path are resolved, so that `..` means the same here as it does to the kernel.
    return ok(build(new Entry(data, { folder: await realpath(dirname(name)), file }), options));
  } catch (thrown) {
    return err(asConfigError(thrown));
  }
}

/** Like {@link loadLanes}, but from an object with the same content as a file. */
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
