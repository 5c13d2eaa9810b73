import { ConfigError } from "@execenv/core";
import type { LaneDeclaration } from "@execenv/core/internal";
import { checkPolicy, type Policy } from "@execenv/guard";
import type { Entry } from "./entry.ts";
import { type CacheConfig, DEFAULT_CACHE_PATH, laneRules } from "./keys.ts";
import { readSection, readValue } from "./values.ts";
import type { Variables } from "./variables.ts";

/** Reads a lane's `policy`, whose paths are the target's. */
export function readPolicy(entry: Entry, variables: Variables): Policy | undefined {
  if (entry.value === undefined) return undefined;
  const policy = readValue(entry, laneRules.policy, variables);
  if (policy.commands === undefined) {
    throw entry.at("commands").error('Missing. Write "allow" or "deny": path rules do not apply to commands.');
  }
  try {
    checkPolicy(policy);
    return policy;
  } catch (thrown) {
    if (!(thrown instanceof ConfigError)) throw thrown;
    throw entry.at(...thrown.key).error(variables.hide(thrown.message));
  }
}

/** Reads a lane's `cache`, and checks that the lane's type supports it. */
export function readCache(
  lane: Entry,
  { cacheKeys, attachOption = "" }: LaneDeclaration,
  variables: Variables,
): (CacheConfig & { path: string }) | undefined {
  const entry = lane.at("cache");
  const cache = readSection(entry, laneRules.cache, variables);
  if (!cache) return undefined;
  if (!cacheKeys) throw entry.error("Only a docker or k8s lane has a cache. Remove it.");
  if (lane.at("options", attachOption).value !== undefined) {
    throw entry.error(`A lane that attaches with "${attachOption}" cannot mount a cache. Remove one of the two.`);
  }
  const stray = entry.fields().find(({ name }) => !cacheKeys.includes(name));
  if (stray) throw stray.error("This type of lane does not support it. Remove it.");
  return { ...cache, path: cache.path ?? DEFAULT_CACHE_PATH };
}
