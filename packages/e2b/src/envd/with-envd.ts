import type { Api, Sandbox } from "../cloud/api.ts";
import { Envd } from "./envd.ts";

const PROBE_AFTER_MS = 30_000;

/** Makes a few requests to a sandbox's agent, over connections that are closed afterwards. */
export async function withEnvd<T>(api: Api, sandbox: Sandbox, use: (envd: Envd) => Promise<T>): Promise<T> {
  const envd = new Envd(sandbox, api.routeTo(sandbox), PROBE_AFTER_MS);
  try {
    return await use(envd);
  } finally {
    envd.close();
  }
}
