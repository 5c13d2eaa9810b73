export { createPiEnv, type PiEnv, type PiEnvOptions } from "./pi-env.ts";
