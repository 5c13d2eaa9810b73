import { createHostEnv } from "@execenv/host";
import { labLanes } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { createSshEnv } from "@execenv/ssh";

const FACTORIES = { host: createHostEnv, ssh: createSshEnv, command: createCommandEnv };

/** An env of a lab lane, with `options` laid over the lane's own. */
export function createLaneEnv(name, options) {
  const lane = labLanes()[name];
  return FACTORIES[lane.type]({ ...lane.options, ...options });
}
