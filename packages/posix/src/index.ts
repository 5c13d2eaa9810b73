export { type CommandEnvOptions, createCommandEnv } from "./command-env.ts";
export { createPosixEnv, type PosixEnvOptions } from "./posix-env.ts";
export type * from "./transport.ts";
