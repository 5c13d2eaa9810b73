import { checkOptions, printable } from "@execenv/core/adapter";
import { hasCode, toResult } from "@execenv/core/internal";
import { type DeviceList, type Invite, type InviteRequest, inviteRequestRules } from "../protocol/hub-api.ts";
import { checkDeviceId, checkRoot } from "../rules.ts";
import { createInvite, removeOldInvites } from "./enrolment.ts";
import { denied, revoked } from "./errors.ts";
import { hashOf } from "./records.ts";
import type { Principal } from "./request-checks.ts";
import { describeDevice, findDevice, type HubState, isAllowed } from "./state.ts";
import type { HubApi } from "./types.ts";

const DEFAULT_INVITE_MS = 15 * 60_000;
const READS_AT_ONCE = 32;

/** The hub's API with one caller's permissions. Each operation validates its arguments, which may be remote input. */
export function operationsFor(state: HubState, principal: Principal): HubApi {
  return {
    invite: (request) => toResult(() => invite(state, principal, request)),
    listDevices: () => toResult(() => listDevices(state, principal)),
    revoke: (deviceId) => toResult(() => revoke(state, principal, deviceId)),
    bind: (rootSessionId, deviceId) =>
      toResult(() => {
        checkDeviceId("bind", deviceId);
        return rebind(state, principal, rootSessionId, deviceId);
      }),
    unbind: (rootSessionId) => toResult(() => rebind(state, principal, rootSessionId)),
  };
}

async function invite(state: HubState, principal: Principal, request: InviteRequest): Promise<Invite> {
  if (!principal.admin) throw denied("invite a device. That takes an admin's token");
  checkOptions("invite", request, inviteRequestRules);
  const { owner, expiresInMs = DEFAULT_INVITE_MS } = request;
  if (principal.owner !== undefined && principal.owner !== owner) throw denied("invite a device of another owner");
  await removeOldInvites(state);
  return createInvite(state, owner, expiresInMs);
}

async function listDevices(state: HubState, principal: Principal): Promise<DeviceList> {
  const list: DeviceList = { devices: [], damaged: [] };
  const add = async (id: string): Promise<void> => {
    const record = await state.records.get("devices", id).catch(async () => {
      // If the whole store is unreadable, `probe` throws. Otherwise only this record is damaged.
      await state.records.probe();
      if (principal.owner === undefined) list.damaged.push(printable(id));
    });
    if (record && (await isAllowed(state, principal, "list", record))) list.devices.push(describeDevice(state, record));
  };
  const ids = await state.records.keys("devices");
  for (let start = 0; start < ids.length; start += READS_AT_ONCE) {
    await Promise.all(ids.slice(start, start + READS_AT_ONCE).map(add));
  }
  list.devices.sort((left, right) => (left.enrolledAt + left.id < right.enrolledAt + right.id ? -1 : 1));
  list.damaged.sort();
  return list;
}

async function revoke(state: HubState, principal: Principal, id: string): Promise<void> {
  if (!principal.admin) throw denied("revoke a device. That takes an admin's token");
  checkDeviceId("revoke", id);
  await state.locks.run(id, async () => {
    const record = await findDevice(state, id).catch(ignoreDamaged);
    if (!(record ? await isAllowed(state, principal, "revoke", record) : principal.owner === undefined)) {
      throw denied(`revoke ${id}`);
    }
    if (!record) await state.records.remove("devices", id);
    else if (!record.revokedAt)
      await state.records.put("devices", id, { ...record, revokedAt: new Date().toISOString() });
    state.logger.info(`Revoked ${id}.`);
    await state.online.disconnect(id, revoked(id));
  });
}

/** Binds a session to a device, or unbinds it if `id` is omitted. The caller needs access to both devices. */
async function rebind(state: HubState, principal: Principal, rootSessionId: string, id?: string): Promise<void> {
  checkRoot("bind", rootSessionId);
  const { records } = state;
  const key = hashOf(rootSessionId);
  await state.locks.run(key, async () => {
    const previousId = (await records.get("sessions", key).catch(ignoreDamaged))?.deviceId;
    const previous =
      previousId === undefined ? undefined : await records.get("devices", previousId).catch(ignoreDamaged);
    const next = id === undefined ? undefined : await findDevice(state, id);
    for (const record of [previous, next]) {
      if (record && !(await isAllowed(state, principal, "bind", record, { rootSessionId }))) {
        throw denied(record === next ? `use ${record.id}` : "take that session from its device");
      }
    }
    if (next?.revokedAt) throw revoked(next.id);
    await (next ? records.put("sessions", key, { rootSessionId, deviceId: next.id }) : records.remove("sessions", key));
  });
}

function ignoreDamaged(thrown: unknown): undefined {
  if (!hasCode(thrown, "device.record_damaged")) throw thrown;
}
