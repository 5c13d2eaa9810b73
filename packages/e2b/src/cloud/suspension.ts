import { EnvError, type EnvHandle } from "@execenv/core";
import { failure, printable, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { sandboxInUse } from "@execenv/posix/internal";
import { withEnvd } from "../envd/with-envd.ts";
import { describe, requestFailure, statusOf } from "../errors.ts";
import { type E2bOptions, sandboxIdRule } from "../options.ts";
import type { Api, Sandbox } from "./api.ts";
import { claim } from "./claims.ts";
import { attachTo } from "./existing-sandbox.ts";
import { requireOwnerGone } from "./former-owner.ts";
import type { Lifetime } from "./lifetime.ts";

/** E2B saves the memory before it answers, at some seconds for each GiB. */
const PAUSE_LIMIT_MS = 120_000;
const ALREADY_PAUSED = 409;

/** A sandbox that this env has resumed, and has won against any other that tried. */
export interface Woken extends Sandbox {
  wasPaused: boolean;
  claimTag: string;
}

/** Resumes the sandbox of a handle, unless it has a live owner. The handle never chooses the address, since the key is sent there. */
export async function wake(
  api: Api,
  { sandboxId, apiUrl }: EnvHandle,
  options: Pick<E2bOptions, "apiUrl" | "connectTimeoutMs"> & { lifetimeSeconds: number },
  context: ProvisionContext,
): Promise<Woken> {
  if (sandboxIdRule(sandboxId)) {
    throw failure("invalid", "The handle does not name a sandbox. Pass what suspend gave, unchanged.");
  }
  if (options.apiUrl === undefined && apiUrl !== api.url) {
    throw permanentFailure(
      "refused",
      `The handle is of E2B at ${show(apiUrl)}, not at ${api.url}. Set "domain" or "apiUrl".`,
    );
  }
  const id = sandboxId as string;
  const failing =
    (action: string) =>
    (error: unknown): never => {
      throw error instanceof EnvError ? error : requestFailure(`${action} sandbox ${id}`, api.url, error);
    };
  const found = await api.find(id, { abortSignal: context.abortSignal }).catch(failing("look up"));
  const awake = found?.state === "running" ? found : undefined;
  const wasPaused = !awake;
  const formerClaims = awake
    ? await requireOwnerGone(api, awake, options.lifetimeSeconds, context).catch(failing("find the owner of"))
    : [];
  try {
    // No abort cuts these requests short: E2B would wake the sandbox all the same, and then let it expire.
    const limit = { timeoutMs: PAUSE_LIMIT_MS };
    const sandbox = await attachTo(api, { ...options, id }, context, limit);
    const run = Date.parse((await api.find(id, limit).catch(failing("look up")))?.startedAt ?? "");
    const claimTag = await withEnvd(api, sandbox, (envd) => claim(envd, run, formerClaims)).catch(failing("claim"));
    if (claimTag !== undefined) return { ...sandbox, wasPaused, claimTag };
  } catch (error) {
    if (error instanceof EnvError && error.reason === "not_found") {
      throw failure("environment_lost", `${error.message} Create a new env.`, { reason: "removed" });
    }
    if (wasPaused) await pauseIfAwake(api, id, context);
    throw error;
  }
  throw sandboxInUse(`E2B sandbox ${id}`, "another env has just resumed it");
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
