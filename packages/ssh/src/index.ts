export { createSshEnv } from "./create-ssh-env.ts";
export type { SshOptions } from "./options.ts";
