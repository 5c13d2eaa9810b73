import type { EnvDescription } from "../protocol/methods.ts";
import type { Handlers } from "./handler.ts";

export const envHandlers: Omit<Handlers<"env">, "env.close"> = {
  "env.describe": async (_request, { servedEnv, backend, homeDir }): Promise<EnvDescription> => ({
    incarnation: servedEnv.incarnation,
    target: backend.target,
    home: homeDir ?? backend.home,
    isHomeDeclared: homeDir !== undefined,
    cdPath: backend.cdPath,
  }),
  "env.renew": async (_request, { servedEnv }) => servedEnv.incarnation,
  "env.signal": ({ signal }, { backend }) => backend.commands.signalAll(signal),
};
