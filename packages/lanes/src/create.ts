import { realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError, err, ok, type Result } from "@execenv/core";
import { checkOptions, messageOf, rules } from "@execenv/core/adapter";
import { type LanesOptions, lanesOptionRules } from "./call-options.ts";
import { Entry } from "./config/entry.ts";
import type { LanesConfig } from "./config/keys.ts";
import { readConfig } from "./config/read.ts";
import { Variables } from "./config/variables.ts";
import type { Lanes } from "./lanes.ts";
import { manageLanes } from "./manage.ts";
import { rememberConfig } from "./source/describe.ts";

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
