import { existsSync } from "node:fs";
import { join } from "node:path";
import { handleFor } from "../boxes/box.ts";
import { cgroupObstacle } from "../boxes/cgroups.ts";
import { INSIDE } from "../boxes/daemon-box.ts";
import { USER } from "../boxes/root-tree.ts";
import { borrowedImages, IMAGES, type LaneImages } from "../containers/image-names.ts";
import { installRuntime, startRuntimeBox } from "../containers/runtime-box.ts";
import { variablesOf } from "../state/records.ts";
import type { BackEnd, BackEndAccess } from "./back-end.ts";

/** The Docker daemon that is up. */
export interface LabDocker {
  /** As `DOCKER_HOST` has it. For the lab's own daemon, `unix://` and a path. */
  dockerHost: string;
  images: LaneImages;
}

const SOCKET_PATH_BYTES = 107;

const CONFIG = {
  // The `opt` plugin is disabled because it would create /opt/containerd on this machine.
  "containerd.toml": 'version = 2\ndisabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.grpc.v1.cri"]\n',
  "dockerd.json": {
    containerd: "/run/containerd/containerd.sock",
    group: "root",
    "deprecated-key-path": `${INSIDE}/key.json`, // or it writes to /etc/docker
    // Fixed subnets are safe: the daemon runs in the box's own network, which has no other subnet.
    bip: "10.213.2.1/24",
    "default-address-pools": [{ base: "10.214.0.0/16", size: 22 }],
    "max-download-attempts": 1, // or a cut download takes 50 s to fail
    "max-concurrent-downloads": 32, // or stalled ones hold up the rest
  },
};

export const docker: BackEnd = {
  lanes: ["docker", "docker-busybox"],
  obstacle: cgroupObstacle,
  install: installRuntime,
  async start(onBox) {
    const box = await startRuntimeBox("docker", { programs: {}, config: CONFIG }, onBox);
    const socket = join(box.id.folder, "docker.sock");
    const fits = Buffer.byteLength(socket) <= SOCKET_PATH_BYTES;
    return accessFor(`unix://${fits ? socket : handleFor(box).outside(`${INSIDE}/docker.sock`)}`, IMAGES);
  },
  borrowing: {
    variable: "EXECENV_LAB_DOCKER_HOST",
    async start(dockerHost) {
      const refuse = (fault: string) => new Error(`EXECENV_LAB_DOCKER_HOST ${fault}: ${JSON.stringify(dockerHost)}.`);
      const [, scheme, address = ""] = /^(unix|tcp):\/\/(.+)/.exec(dockerHost) ?? [];
      if (scheme === undefined) throw refuse("must start with unix:// or tcp://");
      if (scheme === "unix" && !existsSync(address)) throw refuse("names a socket that does not exist");
      return accessFor(dockerHost, borrowedImages());
    },
  },
};

function accessFor(dockerHost: string, { gnu, busybox }: LaneImages): BackEndAccess {
  const lane = (image: string) => ({ type: "docker", options: { image, dockerHost, cwd: USER.cwd } });
  return {
    lanes: { docker: lane(gnu), "docker-busybox": lane(busybox) },
    variables: { DOCKER_HOST: dockerHost, LAB_DOCKER_IMAGE_GNU: gnu, LAB_DOCKER_IMAGE_BUSYBOX: busybox },
  };
}

/** A test must first call `needs(context, "docker")`. */
export function labDocker(): LabDocker {
  const variable = variablesOf("docker");
  return {
    dockerHost: variable("DOCKER_HOST"),
    images: { gnu: variable("LAB_DOCKER_IMAGE_GNU"), busybox: variable("LAB_DOCKER_IMAGE_BUSYBOX") },
  };
}
