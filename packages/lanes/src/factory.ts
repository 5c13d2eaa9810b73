import { ConfigError, type ExecutionEnv, type Logger } from "@execenv/core";
import { isRecord, messageOf, printable, show } from "@execenv/core/adapter";
import { guardEnv } from "@execenv/guard";
import type { LaneType } from "./adapters/lane-type.ts";
import { suggest } from "./config/entry.ts";
import { type Options, readOptions } from "./config/options.ts";
import type { Config, Lane } from "./config/read.ts";

/** The lane of that name, or the default one. Throws `config.unknown_lane`: there is no fallback. */
export function findLane({ lanes, defaultLane, root }: Config, name: unknown = defaultLane): Lane {
  const lane = typeof name === "string" ? lanes.get(name) : undefined;
  if (lane) return lane;
  const names = [...lanes.keys()];
  const where = root.origin.file ? ` in ${root.origin.file.name}` : "";
  const message =
    name === undefined
      ? `No lane was named, and there is no defaultLane${where}. The lanes are ${names.join(", ")}.`
      : `There is no lane ${show(name)}${where}. ${suggest(typeof name === "string" ? name : "", names, "lanes")}`;
  throw new ConfigError("config.unknown_lane", printable(message));
}

/** Loads a lane's adapter, and gives a function that makes its envs. Both throw `ConfigError`. */
export async function loadFactory(
  { variables }: Config,
  lane: Lane,
  logger: Logger | undefined,
): Promise<(overrides: Options) => ExecutionEnv> {
  const adapter = await loadAdapter(lane);
  const configured = { ...(logger && { logger }), ...readOptions(lane.entry, adapter, variables) };

  return (overrides) => {
    try {
      const env = adapter.create(layOver(configured, overrides) as never);
      if (isRecord(env) && typeof env.connect === "function") return lane.policy ? guardEnv(env, lane.policy) : env;
      // The rejection of an async `create` would otherwise end the process.
      Promise.resolve(env).catch(() => {});
      throw new Error("The adapter's create must return an env, and not a promise: the env connects later.");
    } catch (thrown) {
      // Neither the adapter's message nor the error itself is handed on as it is: it may show a variable's value.
      const message = variables.hide(messageOf(thrown));
      const { code, key } = thrown instanceof ConfigError ? thrown : ({ code: "config.invalid", key: [] } as const);
      const isOverridden = key[0] !== undefined && overrides[key[0]] !== undefined;
      if (isOverridden) throw new ConfigError(code, printable(message), { key: ["options", ...key] });
      throw lane.entry.at("options", ...key).error(message, code);
    }
  };
}

async function loadAdapter({ entry, type }: Lane): ReturnType<LaneType["load"]> {
  try {
    return await type.load();
  } catch (thrown) {
    throw entry.at("type").error(`Cannot load the adapter: ${messageOf(thrown)}`, "config.adapter_unavailable", thrown);
  }
}

/** Variables are laid over the lane's one by one, as a call's are over an env's. Any other option is replaced. */
function layOver(options: Options, overrides: Options): Options {
  const env = isRecord(options.env) && isRecord(overrides.env) ? { env: { ...options.env, ...overrides.env } } : {};
  return { ...options, ...overrides, ...env };
}
