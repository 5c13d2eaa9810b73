import { show } from "@execenv/core/adapter";
import type { Policy } from "@execenv/guard";
import { builtInTypes } from "../adapters/built-in.ts";
import type { Adapter } from "../adapters/define.ts";
import type { LaneType } from "../adapters/lane-type.ts";
import { isModuleSpecifier, thirdPartyType } from "../adapters/third-party.ts";
import { readCache } from "./cache.ts";
import { Entry, suggest } from "./entry.ts";
import { type Options, optionTable, readOption, readOptions } from "./options.ts";
import { readPolicy } from "./policy.ts";
import { poolSection } from "./pool.ts";
import { readSection } from "./section.ts";
import type { PoolConfig } from "./shape.ts";
import { readSnapshots, type SnapshotSettings } from "./snapshots.ts";
import type { Variables } from "./variables.ts";

/** A lane that has passed every check that needs no adapter's code. */
export interface Lane {
  entry: Entry;
  type: LaneType;
  typeName: string;
  /** As far as they can be read without the adapter's code. */
  options: Options;
  overridable: readonly string[];
  policy: Policy | undefined;
  pool: PoolConfig;
  snapshots: SnapshotSettings | undefined;
  cache: ReturnType<typeof readCache>;
  scratchpad: boolean;
}

/** A configuration that has been checked. */
export interface Config {
  root: Entry;
  /** The root before variables were put in. */
  written: Entry;
  lanes: ReadonlyMap<string, Lane>;
  defaultLane: string | undefined;
  variables: Variables;
}

const VERSION = 1;
const ROOT_KEYS = ["version", "defaultLane", "adapters", "lanes", "$schema"];
const LANE_KEYS = ["type", "options", "overridable", "policy", "pool", "snapshots", "cache", "scratchpad"];

/** Checks a whole configuration, and throws a `ConfigError` for its first fault. */
export function readConfig(
  written: Entry,
  variables: Variables,
  adapters: Readonly<Record<string, Adapter<never>>>,
): Config {
  checkOutline(written);
  const root = new Entry(variables.expand(written), written.origin);
  const types = readTypes(root.at("adapters"), adapters);
  const entries = root.at("lanes").fields();
  if (entries.length === 0) throw root.at("lanes").error('There must be a lane, such as "local: { type: host }".');
  const lanes = new Map(entries.map((entry) => [entry.name, readLane(entry, types, variables)]));
  return { root, written, lanes, variables, defaultLane: readDefaultLane(root.at("defaultLane"), lanes, variables) };
}

function checkOutline(root: Entry): void {
  const stray = root.fields().find((field) => !ROOT_KEYS.includes(field.name));
  const version = root.at("version");
  const number = typeof version.value === "string" || typeof version.value === "number" ? Number(version.value) : 0;
  // A newer format may have keys that this one lacks, so its version is the better thing to report.
  if (number > VERSION) {
    throw version.error(`This execenv reads version ${VERSION}, not ${number}. Upgrade it.`, "config.newer_version");
  }
  if (stray) throw stray.unknown(ROOT_KEYS);
  if (version.value === undefined) throw version.error(`Missing. Add "version: ${VERSION}".`);
  if (number !== VERSION) throw version.error(`Must be ${VERSION}.`);
}

/** A user's type wins over a built-in one, so that a new built-in type breaks no file. */
function readTypes(declared: Entry, given: Readonly<Record<string, Adapter<never>>>): Map<string, LaneType> {
  const types = new Map(Object.entries(builtInTypes));
  for (const entry of declared.fields()) {
    if (typeof entry.value !== "string" || !isModuleSpecifier(entry.value)) {
      throw entry.error("Must be the name of a package, or a path that starts with ./, ../ or /.");
    }
    types.set(entry.name, thirdPartyType(entry.value, entry.origin.folder));
  }
  for (const [name, adapter] of Object.entries(given)) types.set(name, { schema: adapter, load: async () => adapter });
  return types;
}

function readLane(entry: Entry, types: ReadonlyMap<string, LaneType>, variables: Variables): Lane {
  const typeEntry = entry.at("type");
  const type = typeof typeEntry.value === "string" ? types.get(typeEntry.value) : undefined;
  for (const field of entry.fields()) checkLaneKey(field, type);
  if (!type) {
    const names = [...types.keys()];
    if (typeof typeEntry.value !== "string") throw typeEntry.mismatch(`one of ${names.join(", ")}`);
    const shown = variables.hide(show(typeEntry.value));
    throw typeEntry.error(`Unknown type ${shown}. ${suggest(typeEntry.value, names, "types")}`);
  }
  const options = readOptions(entry, type.schema, variables);
  const overridable = entry.at("overridable").items();
  const scratchpad = entry.at("scratchpad");
  return {
    entry,
    type,
    typeName: typeEntry.text(),
    options,
    overridable: overridable.map((item) => item.text()),
    policy: readPolicy(entry.at("policy"), variables),
    pool: readSection(entry.at("pool"), poolSection, variables) ?? {},
    snapshots: readSnapshots(entry.at("snapshots"), options.leaseMs, variables),
    cache: readCache(entry, type, variables),
    scratchpad: scratchpad.value === undefined || readOption(scratchpad, ["boolean"]) === true,
  };
}

function checkLaneKey(field: Entry, type: LaneType | undefined): void {
  if (LANE_KEYS.includes(field.name)) return;
  const isOption = Object.hasOwn(optionTable(type?.schema ?? {}), field.name);
  throw isOption ? field.error('Unknown key here. It belongs under "options".') : field.unknown(LANE_KEYS);
}

function readDefaultLane(entry: Entry, lanes: ReadonlyMap<string, Lane>, variables: Variables): string | undefined {
  const names = [...lanes.keys()];
  if (entry.value === undefined) return names.length === 1 ? names[0] : undefined;
  const name = entry.text();
  if (lanes.has(name)) return name;
  throw entry.error(`There is no lane ${variables.hide(show(name))}. ${suggest(name, names, "lanes")}`);
}
