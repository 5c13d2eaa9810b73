import { permanentFailure } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { requestFailure, statusOf } from "../errors.ts";
import type { Api, RequestLimits, Sandbox } from "./api.ts";
import { retryWhileBusy } from "./retry.ts";

/** Connects to an existing sandbox, and resumes it if it is paused. */
export async function attachTo(
  api: Api,
  id: string,
  { lifetimeSeconds, connectTimeoutMs }: { lifetimeSeconds: number; connectTimeoutMs?: number | undefined },
  context: ProvisionContext,
  limits: RequestLimits = { abortSignal: context.abortSignal },
): Promise<Sandbox> {
  try {
    return await retryWhileBusy(() => api.connect(id, lifetimeSeconds, limits), connectTimeoutMs, context);
  } catch (error) {
    if (statusOf(error) !== 404) throw requestFailure(`connect to sandbox ${id}`, api.url, error);
    const message = `E2B sandbox ${id} not found. It has expired, was killed, or belongs to another team.`;
    throw permanentFailure("not_found", message);
  }
}
