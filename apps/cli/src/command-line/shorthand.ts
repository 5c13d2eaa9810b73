import type { LaneConfig } from "@execenv/lanes";

/** The option that follows the colon, by type. */
const SUBJECTS = new Map([
  ["docker", "image"],
  ["k8s", "image"],
  ["ssh", "host"],
  ["e2b", "template"],
  ["adb", "serial"],
]);

export const TYPE_NAMES: readonly string[] = ["host", "device", ...SUBJECTS.keys()];

export const SHORTHANDS: string = "docker:IMAGE, k8s:IMAGE, ssh:HOST, e2b:TEMPLATE or adb:SERIAL";

/** The lane that a name such as `docker:node:22` spells out. */
export function laneOfShorthand(name: string): LaneConfig | undefined {
  const [, type = "", subject = ""] = /^(\w+):(.*)$/s.exec(name) ?? [];
  const option = SUBJECTS.get(type);
  // What the shell has handed over is not expanded again.
  return option === undefined ? undefined : { type, options: { [option]: subject.split("${").join("$${") } };
}
