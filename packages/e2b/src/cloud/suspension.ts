import { EnvError, type EnvHandle } from "@execenv/core";
import { failure, printable, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { sandboxInUse } from "@execenv/posix/internal";
import { describe, requestFailure, statusOf } from "../errors.ts";
import { type E2bOptions, sandboxIdRule } from "../options.ts";
import type { Api, Sandbox } from "./api.ts";
import { acquireClaim } from "./claims.ts";
import type { DeadlineRenewer } from "./deadline-renewer.ts";
import { attachTo } from "./existing-sandbox.ts";
import { requireOwnerGone } from "./former-owner.ts";
import { withEnvd } from "./with-envd.ts";

/** E2B saves the sandbox's memory before it responds, which takes several seconds for each GiB. */
const PAUSE_TIMEOUT_MS = 120_000;
const ALREADY_PAUSED = 409;

/** A sandbox that this env has resumed and claimed. */
interface ResumedSandbox extends Sandbox {
  wasPaused: boolean;
  claimTag: string;
}

/**
 * Resumes the sandbox that a handle names, unless it has a live owner. The API's address is never taken from the
 * handle, because the API key is sent to that address.
 */
export async function resumeSandbox(
  api: Api,
  { sandboxId, apiUrl }: EnvHandle,
  options: Pick<E2bOptions, "apiUrl" | "connectTimeoutMs"> & { lifetimeSeconds: number },
  context: ProvisionContext,
): Promise<ResumedSandbox> {
  if (sandboxIdRule(sandboxId)) {
    throw failure("invalid", "The handle does not name a sandbox. Pass what suspend gave, unchanged.");
  }
  if (options.apiUrl === undefined && apiUrl !== api.url) {
    const message = `The handle is of E2B at ${show(apiUrl)}, not at ${api.url}. Set "domain" or "apiUrl".`;
    throw permanentFailure("refused", message);
  }
  const id = sandboxId as string;
  const attempt = <T>(action: string, request: Promise<T>): Promise<T> =>
    request.catch((error: unknown) => {
      throw error instanceof EnvError ? error : requestFailure(`${action} sandbox ${id}`, api.url, error);
    });
  const found = await attempt("look up", api.find(id, { abortSignal: context.abortSignal }));
  const running = found?.state === "running" ? found : undefined;
  const wasPaused = !running;
  const formerClaims = running
    ? await attempt("find the owner of", requireOwnerGone(api, running, options.lifetimeSeconds, context))
    : [];
  try {
    // These requests are not abortable. E2B would resume the sandbox anyway, and it would then expire with no owner.
    const limits = { timeoutMs: PAUSE_TIMEOUT_MS };
    const sandbox = await attachTo(api, id, options, context, limits);
    const startedAt = Date.parse((await attempt("look up", api.find(id, limits)))?.startedAt ?? "");
    const claiming = withEnvd(api, sandbox, (envd) => acquireClaim(envd, startedAt, formerClaims));
    const claimTag = await attempt("claim", claiming);
    if (claimTag !== undefined) return { ...sandbox, wasPaused, claimTag };
  } catch (error) {
    if (error instanceof EnvError && error.reason === "not_found") {
      throw failure("environment_lost", `${error.message} Create a new env.`, { reason: "removed" });
    }
    if (wasPaused) await pauseAfterFailedResume(api, id, context);
    throw error;
  }
  throw sandboxInUse(`E2B sandbox ${id}`, "another env has just resumed it");
}

/** Pauses the sandbox again, because the resume request may have worked even though its response was lost. */
async function pauseAfterFailedResume(api: Api, id: string, { logger }: ProvisionContext): Promise<void> {
  try {
    await api.pause(id, { timeoutMs: PAUSE_TIMEOUT_MS });
  } catch (error) {
    if (statusOf(error) === ALREADY_PAUSED) return;
    const warning = `E2B sandbox ${id} may be awake, and will then expire (${describe(error)}). Resume it again soon.`;
    logger.warn(printable(warning));
  }
}

/** Pauses the sandbox. After a failure its state is checked, because only the response may have been lost. */
export async function pause(api: Api, id: string, renewer: DeadlineRenewer): Promise<void> {
  try {
    await api.pause(id, { timeoutMs: PAUSE_TIMEOUT_MS });
  } catch (error) {
    const state = await renewer.diagnose().catch(() => undefined);
    if (state?.reason !== "paused") throw state ?? requestFailure(`pause sandbox ${id}`, api.url, error);
  }
}
