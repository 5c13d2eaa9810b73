import type { LaneConfig } from "@execenv/lanes";

/** For each type, the option that is set to the text after the colon. */
const OPTION_BY_TYPE = new Map([
  ["docker", "image"],
  ["k8s", "image"],
  ["ssh", "host"],
  ["e2b", "template"],
  ["adb", "serial"],
]);

/** The names that a user would take for a type, if they were given to `--lane`. */
export const TYPE_NAMES: readonly string[] = ["host", "device", ...OPTION_BY_TYPE.keys()];

export const SHORTHANDS: string = "docker:IMAGE, k8s:IMAGE, ssh:HOST, e2b:TEMPLATE or adb:SERIAL";

/** The lane that a name such as `docker:node:22` describes. */
export function laneOfShorthand(name: string): LaneConfig | undefined {
  const [, type = "", value = ""] = /^(\w+):(.*)$/s.exec(name) ?? [];
  const option = OPTION_BY_TYPE.get(type);
  // `${` is escaped, since the user's shell has already expanded variables.
  return option === undefined ? undefined : { type, options: { [option]: value.split("${").join("$${") } };
}
