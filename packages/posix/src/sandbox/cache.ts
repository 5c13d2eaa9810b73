import { expecting, type OptionsOf, refine, required, rules } from "@execenv/core/adapter";
import { checkedBy } from "@execenv/core/internal";
import { WORKSPACE } from "./layout.ts";

/** The label of a volume that an adapter has created for a `cache`. A volume without this label is never removed. */
export const CACHE_LABEL: string = "execenv.cache";

const volumeName = expecting(
  '2 to 63 lower-case letters, digits and "-"',
  (value) => typeof value === "string" && /^[a-z\d][a-z\d-]{0,61}[a-z\d]$/.test(value),
);

const mountPath = expecting(`an absolute path with no . or .., other than /, /tmp and ${WORKSPACE}`, (value) => {
  const path = value as string;
  return /^(\/(?!\.\.?(\/|$))[^/]+)+$/.test(path) && !["/tmp", WORKSPACE].includes(path);
});

/** For a deeper path, the runtime would create the parent folders as root, and the sandbox's user could not write in them. */
const notNested = expecting(
  `directly in ${WORKSPACE} or outside it (a link can lead there from deeper down)`,
  (value) => !new RegExp(`^${WORKSPACE}/.+/`, "s").test(value as string),
);

export const cacheRules = {
  /** The name of the volume. */
  name: required(checkedBy(rules.text, volumeName)),
  /** Where the volume is mounted. It may be directly in the workspace. */
  path: required(refine(rules.path, (path) => mountPath(path) ?? notNested(path))),
} as const;

/** A volume that outlives its sandbox. It is created if it is missing, and the sandbox's user can write to it. */
export interface CacheVolume extends OptionsOf<typeof cacheRules> {}
