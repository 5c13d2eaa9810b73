import { Envd } from "../envd/envd.ts";
import type { Api, Sandbox } from "./api.ts";

const PROBE_AFTER_MS = 30_000;

/** Runs `use` with a temporary envd client, and closes the client's connections afterwards. */
export async function withEnvd<T>(api: Api, sandbox: Sandbox, use: (envd: Envd) => Promise<T>): Promise<T> {
  const envd = new Envd(sandbox, api.envdRoute(sandbox), PROBE_AFTER_MS);
  try {
    return await use(envd);
  } finally {
    envd.close();
  }
}
