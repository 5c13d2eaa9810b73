export { createCommandEnv } from "./command-env.ts";
export type { CommandEnvOptions } from "./lane.ts";
export { createPosixEnv, type PosixEnvOptions } from "./posix-env.ts";
export type * from "./transport.ts";
