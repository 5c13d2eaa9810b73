export { createE2bEnv } from "./create-e2b-env.ts";
export type { E2bOptions } from "./options.ts";
