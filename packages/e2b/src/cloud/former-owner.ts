import { setTimeout as sleep } from "node:timers/promises";
import { livenessOf } from "@execenv/core/internal";
import type { ProvisionContext } from "@execenv/posix";
import { PROCESS_LABEL, sandboxInUse } from "@execenv/posix/internal";
import type { Api, SandboxDetail } from "./api.ts";
import { type Claim, CREATOR_TAG, parseClaims } from "./claims.ts";
import { withEnvd } from "./with-envd.ts";

/** How long to watch for a renewal. A live env renews at least every 30 s, and retries soon after a failure. */
const MAX_WATCH_MS = 36_000;
const POLL_MS = 1000;
const HOUR_MS = 3_600_000;
/** E2B extends a deadline by at least this much. */
const MIN_RENEWAL_MS = 15_000;
const CLOCK_MARGIN_MS = 2000;

/**
 * Throws `in_use` unless the owner of a running sandbox is gone, and returns the sandbox's claims. An owner on this
 * machine is gone if its process has exited. An owner elsewhere is gone if it has stopped renewing the deadline.
 */
export async function requireOwnerGone(
  api: Api,
  sandbox: SandboxDetail,
  lifetimeSeconds: number,
  { abortSignal, takeTime }: ProvisionContext,
): Promise<Claim[]> {
  const name = `E2B sandbox ${sandbox.sandboxID}`;
  const processes = await withEnvd(api, sandbox, (envd) => envd.list(abortSignal));
  const claims = parseClaims(processes);
  // A suspend kills the creating env's shells. If they still run and there is no claim, that env is still the owner.
  const isOwnedByCreator = claims.length === 0 && processes.some(({ tag }) => tag?.startsWith(CREATOR_TAG));
  const owners = isOwnedByCreator
    ? [sandbox.metadata?.[PROCESS_LABEL]]
    : claims.filter(({ startedAt }) => startedAt === Date.parse(sandbox.startedAt)).map(({ owner }) => owner);
  const ownerStates = owners.map(livenessOf);
  if (ownerStates.includes("alive")) throw sandboxInUse(name, "its owner runs on this machine");
  if (ownerStates.length > 0 && !ownerStates.includes("unknown")) return claims;

  if (!renewalsAreVisible(api, sandbox, lifetimeSeconds)) {
    throw sandboxInUse(name, "its deadline does not show whether its owner lives");
  }
  if (await takeTime(isRenewed(api, sandbox, abortSignal))) throw sandboxInUse(name, "another env keeps renewing it");
  return claims;
}

/** Whether a renewal would move the deadline: not if it is already later, or at the plan's maximum (whole hours). */
function renewalsAreVisible(api: Api, { startedAt, endAt }: SandboxDetail, lifetimeSeconds: number): boolean {
  const renewalMs = Math.min(Math.max(lifetimeSeconds * 1000, MIN_RENEWAL_MS), HOUR_MS);
  const runMs = Date.parse(endAt) - Date.parse(startedAt);
  const isAtMaximum = (runMs + CLOCK_MARGIN_MS) % HOUR_MS < 2 * CLOCK_MARGIN_MS && runMs > HOUR_MS / 2;
  return Date.parse(endAt) - api.now() <= renewalMs + CLOCK_MARGIN_MS && !isAtMaximum;
}

/**
 * Watches whether the deadline moves. A live owner renews within a third of the lifetime, so waiting for half of the
 * remaining time is enough, and the sandbox does not expire meanwhile.
 */
async function isRenewed(api: Api, { sandboxID, endAt }: SandboxDetail, abortSignal: AbortSignal): Promise<boolean> {
  const end = performance.now() + Math.min((Date.parse(endAt) - api.now()) / 2, MAX_WATCH_MS);
  while (performance.now() < end) {
    await sleep(Math.min(POLL_MS, Math.max(end - performance.now(), 1)), undefined, { signal: abortSignal });
    const now = await api.find(sandboxID, { abortSignal, timeoutMs: MAX_WATCH_MS });
    if (now?.state !== "running") return false;
    if (now.endAt !== endAt) return true;
  }
  return false;
}
