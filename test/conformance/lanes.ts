import { createAdbEnv } from "@execenv/adb";
import type { ExecutionEnv } from "@execenv/core";
import { createDeviceEnv } from "@execenv/device";
import { createDockerEnv } from "@execenv/docker";
import { createE2bEnv } from "@execenv/e2b";
import { createHostEnv } from "@execenv/host";
import { createK8sEnv } from "@execenv/k8s";
import { LANE_NAMES, labLanes } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { createSshEnv } from "@execenv/ssh";

export const FACTORIES = {
  host: createHostEnv,
  ssh: createSshEnv,
  command: createCommandEnv,
  docker: createDockerEnv,
  k8s: createK8sEnv,
  e2b: createE2bEnv,
  adb: createAdbEnv,
  device: createDeviceEnv,
};

/**
 * The lanes whose envs all share one target, except adb. Docker, Kubernetes, E2B and adb are registered in their own
 * files.
 */
export const SHARED_LANES = LANE_NAMES.filter((name) => !/^(docker|k8s|e2b|adb)/.test(name));

/** Lanes that differ from `ssh` only in the login shell. */
export const OTHER_LOGIN_SHELLS = ["ssh-zsh", "ssh-fish", "ssh-tcsh"];

/** Creates an env of a lab lane. `options` override the lane's options. */
export function createLaneEnv(name, options = {}): ExecutionEnv {
  const lane = labLanes()[name];
  return FACTORIES[lane.type]({ ...lane.options, ...options });
}
