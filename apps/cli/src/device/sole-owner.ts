import { type Logger, unwrap } from "@execenv/core";
import { shareInFlight } from "@execenv/core/internal";
import type { AccessRequest, HubApi } from "@execenv/device";
import { UNNAMED_CLIENT } from "./clients.ts";

/** How long the list of owners is cached. Listing devices calls the hook once for each, which must not reread all. */
const CACHE_MS = 1000;

const SEVERAL_OWNERS =
  "A token of EXECENV_HUB_CLIENT_TOKENS was refused: it names no owner, and the hub's devices have several. " +
  "Move it to EXECENV_HUB_CLIENTS, as NAME:OWNER:TOKEN.";

/**
 * An `authorize` hook for tokens in `EXECENV_HUB_CLIENT_TOKENS`, which name no owner. They can reach devices only while
 * all devices that are not revoked have the same owner.
 */
export function restrictBareTokens(
  listDevices: HubApi["listDevices"],
  logger: Logger,
): (request: AccessRequest) => Promise<boolean> {
  let cached: { ids: Set<string>; owners: Set<string>; staleAt: number } | undefined;

  const readOwners = shareInFlight(async () => {
    const { devices } = unwrap(await listDevices());
    const owners = new Set(devices.filter(({ status }) => status !== "revoked").map(({ owner }) => owner));
    cached = { ids: new Set(devices.map(({ id }) => id)), owners, staleAt: performance.now() + CACHE_MS };
    if (owners.size > 1) logger.warn?.(SEVERAL_OWNERS);
    return owners;
  });

  return async ({ client, device }) => {
    if (client !== UNNAMED_CLIENT) return true;
    const isCached = cached?.ids.has(device.id) && performance.now() < cached.staleAt;
    const owners = cached && isCached ? cached.owners : await readOwners();
    // Let a revoked device pass here: the hub rejects it later, with an error that says it is revoked.
    return owners.size === 0 ? device.status === "revoked" : owners.size === 1 && owners.has(device.owner);
  };
}
