import { ConfigError, type ExecutionEnv } from "@execenv/core";
import { type Fleet, isRecord, messageOf, printable, show } from "@execenv/core/adapter";
import type { Policy } from "@execenv/guard";
import type { LaneType } from "./adapters/lane-type.ts";
import { suggest } from "./config/entry.ts";
import { type Options, readOptions } from "./config/options.ts";
import type { Config, Lane } from "./config/read.ts";
import { settingsFiles } from "./source/local-paths.ts";
import { withReadOnlyFiles } from "./source/protection.ts";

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

/** A lane whose adapter is at hand. Its functions throw `ConfigError`. */
export interface LoadedLane {
  adapter: Awaited<ReturnType<LaneType["load"]>>;
  options: Options;
  policy: Policy | undefined;
  /** Makes an env, without the lane's policy. */
  create(this: void, overrides: Options): ExecutionEnv;
  openFleet(abortSignal: AbortSignal | undefined): Promise<Fleet | undefined>;
}

export async function loadLane(config: Config, lane: Lane, defaults: Options): Promise<LoadedLane> {
  const { variables, lanes } = config;
  const adapter = await loadAdapter(lane);
  // What an env does must not change where, or under which rules, the next one runs.
  const isGuardedHere = adapter.isThisMachine && lane.policy?.commands === "deny";
  const settings = isGuardedHere || adapter.withReadOnlyMounts ? settingsFiles(config) : [];
  const hidden = adapter.inheritsVariables ? withoutStoreKeys([...lanes.values()]) : {};
  const options = layOver(layOver(defaults, hidden), readOptions(lane.entry, adapter, variables));

  /** Neither the adapter's message nor the error itself is handed on as it is: it may show a variable's value. */
  function located(thrown: unknown, overrides: Options): ConfigError {
    const message = variables.hide(messageOf(thrown));
    const { code, key } = thrown instanceof ConfigError ? thrown : ({ code: "config.invalid", key: [] } as const);
    if (key[0] === "cache" && lane.cache) return lane.entry.at(...key).error(message, code);
    const isOverridden = key[0] !== undefined && overrides[key[0]] !== undefined;
    if (isOverridden) return new ConfigError(code, printable(message), { key: ["options", ...key] });
    return lane.entry.at("options", ...key).error(message, code);
  }

  return {
    adapter,
    options,
    policy: lane.policy && isGuardedHere ? withReadOnlyFiles(lane.policy, settings) : lane.policy,
    create(overrides) {
      try {
        adapter.checkOverrides?.(options, overrides);
        const given = layOver(options, overrides);
        const env = adapter.create((adapter.withReadOnlyMounts?.(given, settings) ?? given) as never);
        if (isRecord(env) && typeof env.connect === "function") return env;
        // The rejection of an async `create` would otherwise end the process.
        Promise.resolve(env).catch(() => {});
        throw new Error("The adapter's create must return an env, and not a promise: the env connects later.");
      } catch (thrown) {
        throw located(thrown, overrides);
      }
    },
    openFleet: async (abortSignal) =>
      adapter.openFleet?.(options as never, abortSignal).catch((thrown: unknown) => {
        throw thrown instanceof ConfigError ? located(thrown, {}) : thrown;
      }),
  };
}

/** Unsets each of this process's variables that holds a store's secret. */
function withoutStoreKeys(lanes: readonly Lane[]): Options {
  const secrets = lanes.flatMap(({ snapshots }) => snapshots?.secrets ?? []);
  const names = Object.keys(process.env).filter(
    (name) => /^[A-Z_]\w*$/i.test(name) && secrets.includes(process.env[name] ?? ""),
  );
  return names.length > 0 ? { env: Object.fromEntries(names.map((name) => [name, null])) } : {};
}

async function loadAdapter({ entry, type }: Lane): ReturnType<LaneType["load"]> {
  try {
    return await type.load();
  } catch (thrown) {
    throw entry.at("type").error(`Cannot load the adapter: ${messageOf(thrown)}`, "config.adapter_unavailable", thrown);
  }
}

/** Variables are laid over the lane's one by one, as a call's are over an env's. Any other option is replaced. */
export function layOver(options: Options, overrides: Options): Options {
  const env = isRecord(options.env) && isRecord(overrides.env) ? { env: { ...options.env, ...overrides.env } } : {};
  return { ...options, ...overrides, ...env };
}
