import { EnvError, type EnvHandle } from "@execenv/core";
import { failure, lasting, printable, show } from "@execenv/core/adapter";
import type { ProvisionContext } from "@execenv/posix";
import { describe, requestFailure, statusOf } from "../errors.ts";
import { type E2bOptions, sandboxIdRule } from "../options.ts";
import type { Api, Sandbox } from "./api.ts";
import { attachTo } from "./existing-sandbox.ts";
import type { Lifetime } from "./lifetime.ts";

/** E2B saves the memory before it answers, at some seconds for each GiB. */
const PAUSE_LIMIT_MS = 120_000;
const ALREADY_PAUSED = 409;

/** Resumes the sandbox of a handle. The handle never chooses the address, since the key is sent there. */
export async function wake(
  api: Api,
  { sandboxId, apiUrl }: EnvHandle,
  options: Pick<E2bOptions, "apiUrl" | "connectTimeoutMs"> & { lifetimeSeconds: number },
  context: ProvisionContext,
): Promise<Sandbox & { wasPaused: boolean }> {
  if (sandboxIdRule(sandboxId)) {
    throw failure("invalid", "The handle does not name a sandbox. Pass what suspend gave, unchanged.");
  }
  if (options.apiUrl === undefined && apiUrl !== api.url) {
    throw lasting("refused", `The handle is of E2B at ${show(apiUrl)}, not at ${api.url}. Set "domain" or "apiUrl".`);
  }
  const id = sandboxId as string;
  const found = await api
    .find(id, { abortSignal: context.abortSignal })
    .catch((error: unknown) => Promise.reject(requestFailure(`look up sandbox ${id}`, api.url, error)));
  const wasPaused = found?.state !== "running";
  try {
    // No abort cuts this request short: E2B would wake the sandbox all the same, and then let it expire.
    return { ...(await attachTo(api, { ...options, id }, context, { timeoutMs: PAUSE_LIMIT_MS })), wasPaused };
  } catch (error) {
    if (error instanceof EnvError && error.reason === "not_found") {
      throw failure("environment_lost", `${error.message} Create a new env.`, { reason: "removed" });
    }
    if (wasPaused) await pauseIfAwake(api, id, context);
    throw error;
  }
}

/** Only the answer to the request that woke it may have been lost. */
async function pauseIfAwake(api: Api, id: string, { logger }: ProvisionContext): Promise<void> {
  try {
    await api.pause(id, { timeoutMs: PAUSE_LIMIT_MS });
  } catch (error) {
    if (statusOf(error) === ALREADY_PAUSED) return;
    const warning = `E2B sandbox ${id} may be awake, and will then expire (${describe(error)}). Resume it again soon.`;
    logger.warn(printable(warning));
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
