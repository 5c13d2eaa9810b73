import { cacheRules, memoryRule } from "@execenv/posix/sandbox";
import type { LaneType } from "../adapters/lane-type.ts";
import type { Entry } from "./entry.ts";
import { readSection, type Section } from "./section.ts";
import type { CacheConfig } from "./shape.ts";
import type { Variables } from "./variables.ts";

const DEFAULT_PATH = "/cache";

export const cacheSection: Section<CacheConfig> = {
  example: `{ path: ${DEFAULT_PATH} }`,
  fields: {
    path: { kinds: ["string"], rule: cacheRules.path },
    size: { kinds: ["number", "string"], rule: memoryRule },
    storageClassName: { kinds: ["string"] },
  },
};

export function readCache(
  lane: Entry,
  { schema }: LaneType,
  variables: Variables,
): (CacheConfig & { path: string }) | undefined {
  const entry = lane.at("cache");
  const cache = readSection(entry, cacheSection, variables);
  if (!cache) return undefined;
  const { cacheKeys, attachOption = "" } = schema;
  if (!cacheKeys) throw entry.error("Only a docker or k8s lane has a cache. Remove it.");
  if (lane.at("options", attachOption).value !== undefined) {
    throw entry.error(`A lane that attaches with "${attachOption}" cannot mount a cache. Remove one of the two.`);
  }
  const stray = entry.fields().find(({ name }) => !cacheKeys.includes(name));
  if (stray) throw stray.error("This type of lane cannot honour it. Remove it.");
  return { path: DEFAULT_PATH, ...cache } as CacheConfig & { path: string };
}
