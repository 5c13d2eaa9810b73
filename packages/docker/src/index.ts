export { createDockerEnv } from "./create-docker-env.ts";
export type { DockerMount } from "./mounts.ts";
export type { DockerOptions, PullProgress, RegistryAuth } from "./options.ts";
