import { type Logger, unwrap } from "@execenv/core";
import type { AccessRequest, Device, HubApi } from "@execenv/device";
import { UNNAMED_CLIENT } from "./clients.ts";

/** One listing asks about each device, and must not read all records again for each. */
const FRESH_MS = 1000;

const SEVERAL_OWNERS =
  "A token of EXECENV_HUB_CLIENT_TOKENS was refused: it names no owner, and the hub's devices have several. " +
  "Move it to EXECENV_HUB_CLIENTS, as NAME:OWNER:TOKEN.";

/**
 * An `authorize` hook under which a bare token reaches devices only while all that are not revoked have one owner.
 * With several owners, nothing says whose token it is.
 */
export function confineToSoleOwner(
  listDevices: HubApi["listDevices"],
  logger: Logger,
): (request: AccessRequest) => Promise<boolean> {
  let latest: { ids: Set<string>; owners: Set<string>; staleAt: number } | undefined;
  let reading: Promise<Set<string>> | undefined;

  async function readOwners(): Promise<Set<string>> {
    const { devices } = unwrap(await listDevices());
    const owners = new Set(devices.filter(({ status }) => status !== "revoked").map(({ owner }) => owner));
    latest = { ids: new Set(devices.map(({ id }) => id)), owners, staleAt: performance.now() + FRESH_MS };
    if (owners.size > 1) logger.warn?.(SEVERAL_OWNERS);
    return owners;
  }

  async function ownersBeside({ id }: Device): Promise<Set<string>> {
    if (latest?.ids.has(id) && performance.now() < latest.staleAt) return latest.owners;
    return (reading ??= readOwners().finally(() => (reading = undefined)));
  }

  return async ({ client, device }) => {
    if (client !== UNNAMED_CLIENT) return true;
    const owners = await ownersBeside(device);
    // A device that has been revoked is refused later, with that as the cause.
    return owners.size === 0 ? device.status === "revoked" : owners.size === 1 && owners.has(device.owner);
  };
}
