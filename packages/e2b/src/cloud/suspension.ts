import { EnvError, type EnvHandle } from "@execenv/core";
import { failure, lasting, show } from "@execenv/core/adapter";
import type { ProvisionContext } from "@execenv/posix";
import { requestFailure } from "../errors.ts";
import { type E2bOptions, sandboxIdRule } from "../options.ts";
import type { Api, Sandbox } from "./api.ts";
import { attachTo } from "./existing-sandbox.ts";
import type { Lifetime } from "./lifetime.ts";

/** E2B saves the memory before it answers, at some seconds for each GiB. */
const PAUSE_LIMIT_MS = 120_000;

/** Resumes the sandbox of a handle. The handle never chooses the address, since the key is sent there. */
export async function wake(
  api: Api,
  { sandboxId, apiUrl }: EnvHandle,
  options: Pick<E2bOptions, "apiUrl" | "connectTimeoutMs"> & { lifetimeSeconds: number },
  context: ProvisionContext,
): Promise<Sandbox> {
  if (sandboxIdRule(sandboxId)) {
    throw failure("invalid", "The handle does not name a sandbox. Pass what suspend gave, unchanged.");
  }
  if (options.apiUrl === undefined && apiUrl !== api.url) {
    throw lasting("refused", `The handle is of E2B at ${show(apiUrl)}, not at ${api.url}. Set "domain" or "apiUrl".`);
  }
  try {
    return await attachTo(api, { ...options, id: sandboxId as string }, context);
  } catch (error) {
    if (!(error instanceof EnvError && error.reason === "not_found")) throw error;
    throw failure("environment_lost", `${error.message} Create a new env.`, { reason: "removed" });
  }
}

/** After a failure E2B is asked how things stand, since only the answer may have been lost. */
export async function pause(api: Api, id: string, lifetime: Lifetime): Promise<void> {
  try {
    await api.pause(id, { timeoutMs: PAUSE_LIMIT_MS });
  } catch (error) {
    const state = await lifetime.diagnose().catch(() => undefined);
    if (state?.reason !== "paused") throw state ?? requestFailure(`pause sandbox ${id}`, api.url, error);
  }
}
