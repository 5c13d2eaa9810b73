export { createHostEnv } from "./host-env.ts";
export type { HostOptions } from "./options.ts";
