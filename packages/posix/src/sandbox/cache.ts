import { expecting, type Rules, rules } from "@execenv/core/adapter";
import { WORKSPACE } from "./layout.ts";

/** On a volume that an adapter has made for a `cache`. No volume without it is ever removed. */
export const CACHE_LABEL: string = "execenv.cache";

/** A volume that outlives its sandbox. It is created if it is missing, and the sandbox's user can write to it. */
export interface CacheVolume {
  name: string;
  /** Where it is mounted. It may lie directly in the workspace. */
  path: string;
}

const volumeName = /^[a-z\d][a-z\d-]{0,61}[a-z\d]$/;

const mountPath = expecting(`an absolute path with no . or .., other than /, /tmp and ${WORKSPACE}`, (value) => {
  const path = value as string;
  return /^(\/(?!\.\.?(\/|$))[^/]+)+$/.test(path) && !["/tmp", WORKSPACE].includes(path);
});

/** The runtime would create the folders between as root's, and the sandbox's user could not write in them. */
const shallow = expecting(
  `directly in ${WORKSPACE} or outside it (a link can lead there from deeper down)`,
  (value) => !new RegExp(`^${WORKSPACE}/.+/`, "s").test(value as string),
);

export const cacheRules: Rules<CacheVolume> = {
  name: expecting(
    '2 to 63 lower-case letters, digits and "-"',
    (value) => typeof value === "string" && volumeName.test(value),
  ),
  path: (value) => rules.path(value) ?? mountPath(value) ?? shallow(value),
};
