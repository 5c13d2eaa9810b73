import type { Description } from "../protocol/methods.ts";
import type { Handlers } from "./handler.ts";

export const envHandlers: Omit<Handlers<"env">, "env.close"> = {
  "env.describe": async (_request, { tenant, backend, homeDir }): Promise<Description> => ({
    incarnation: tenant.incarnation,
    target: backend.target,
    home: homeDir ?? backend.home,
    isHomeDeclared: homeDir !== undefined,
    cdPath: backend.cdPath,
  }),
  "env.renew": async (_request, { tenant }) => tenant.incarnation,
  "env.signal": ({ signal }, { backend }) => backend.commands.signalAll(signal),
};
