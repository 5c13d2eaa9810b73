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
import { type Adapter, isAdapter } from "./adapters/define.ts";
import { Entry } from "./config/entry.ts";
import { readConfig } from "./config/read.ts";
import type { LanesConfig } from "./config/shape.ts";
import { Variables } from "./config/variables.ts";
import type { Lanes } from "./lanes.ts";
import { manageLanes } from "./manage.ts";
import { refuseUnsupported } from "./unsupported.ts";

/** Options of {@link loadLanes}. */
export interface LanesOptions {
  /** More types of lane. They win over the configuration's `adapters`. */
  adapters?: Readonly<Record<string, Adapter<never>>> | undefined;
  /** What `${VAR}` reads. `process.env` by default. */
  variables?: Readonly<Record<string, string | undefined>> | undefined;
  /** The logger of every env whose lane has none. */
  logger?: Logger | undefined;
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
};

/**
 * Reads lanes from a YAML or JSON file. It loads no adapter and starts nothing. An error names the file, the line and
 * the key, and shows no secret.
 */
export async function loadLanes(path: string | URL, options: LanesOptions = {}): Promise<Result<Lanes, ConfigError>> {
  try {
    checkLanesOptions("loadLanes", options, lanesOptionRules);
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

/** Like {@link loadLanes}, from an object that has the shape and the meaning of the file. It does no I/O. */
export function createLanes(config: LanesConfig, options: CreateLanesOptions = {}): Result<Lanes, ConfigError> {
  try {
    checkLanesOptions("createLanes", options, { ...lanesOptionRules, baseDir: rules.path });
    return ok(build(new Entry(config, { folder: resolve(options.baseDir ?? ".") }), options));
  } catch (thrown) {
    return err(asConfigError(thrown));
  }
}

function checkLanesOptions(subject: string, options: unknown, ruleSet: Parameters<typeof checkOptions>[2]): void {
  refuseUnsupported(subject, options, ["onEvent"]);
  checkOptions(subject, options, ruleSet);
}

function build(root: Entry, { adapters = {}, variables = process.env, logger }: LanesOptions): Lanes {
  return manageLanes(readConfig(root, new Variables(variables), adapters), logger);
}

function asConfigError(thrown: unknown): ConfigError {
  return thrown instanceof ConfigError
    ? thrown
    : new ConfigError("config.invalid", messageOf(thrown), { cause: thrown });
}
