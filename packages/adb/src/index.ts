export { createAdbEnv } from "./create-adb-env.ts";
export type { AdbOptions } from "./options.ts";
