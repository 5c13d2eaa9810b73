import { EnvError } from "@execenv/core";
import { checkOptions, printable } from "@execenv/core/adapter";
import { settle } from "../errors.ts";
import { checkInvite, checkRoot, deviceIdRule } from "../rules.ts";
import { createInvite, removeOldInvites } from "./enrolment.ts";
import { hashOf } from "./records.ts";
import { denied, revoked } from "./refusals.ts";
import { type Asker, describeDevice, findDevice, type HubState, isAllowed } from "./state.ts";
import type { DeviceList, HubApi, Invite } from "./types.ts";

const DEFAULT_INVITE_MS = 15 * 60_000;
const READS_AT_ONCE = 32;

/** A hub's operations, as one caller may use them. They check their arguments, which may come from the network. */
export function operationsFor(state: HubState, asker: Asker): HubApi {
  return {
    invite: (request) => settle(() => invite(state, asker, request)),
    listDevices: () => settle(() => listDevices(state, asker)),
    revoke: (deviceId) => settle(() => revoke(state, asker, deviceId)),
    bind: (rootSessionId, deviceId) =>
      settle(() => {
        checkDeviceId("bind", deviceId);
        return rebind(state, asker, rootSessionId, deviceId);
      }),
    unbind: (rootSessionId) => settle(() => rebind(state, asker, rootSessionId, undefined)),
  };
}

async function invite(state: HubState, asker: Asker, request: Parameters<HubApi["invite"]>[0]): Promise<Invite> {
  if (!asker.admin) throw denied("invite a device. That takes an admin's token");
  checkInvite(request);
  const { owner, expiresInMs = DEFAULT_INVITE_MS } = request;
  if (asker.owner !== undefined && asker.owner !== owner) throw denied("invite a device of another owner");
  await removeOldInvites(state);
  return createInvite(state, owner, expiresInMs);
}

async function listDevices(state: HubState, asker: Asker): Promise<DeviceList> {
  const list: DeviceList = { devices: [], damaged: [] };
  const add = async (id: string): Promise<void> => {
    const record = await state.records.get("devices", id).catch(async () => {
      // One record that cannot be read is damaged, unless none can.
      await state.records.probe();
      if (asker.owner === undefined) list.damaged.push(printable(id));
    });
    if (record && (await isAllowed(state, asker, "list", record))) list.devices.push(describeDevice(state, record));
  };
  const ids = await state.records.keys("devices");
  for (let start = 0; start < ids.length; start += READS_AT_ONCE) {
    await Promise.all(ids.slice(start, start + READS_AT_ONCE).map(add));
  }
  list.devices.sort((left, right) => (left.enrolledAt + left.id < right.enrolledAt + right.id ? -1 : 1));
  list.damaged.sort();
  return list;
}

async function revoke(state: HubState, asker: Asker, id: string): Promise<void> {
  if (!asker.admin) throw denied("revoke a device. That takes an admin's token");
  checkDeviceId("revoke", id);
  await state.turns.take(id, async () => {
    const record = await findDevice(state, id).catch(unlessDamaged);
    if (!(record ? await isAllowed(state, asker, "revoke", record) : asker.owner === undefined)) {
      throw denied(`revoke ${id}`);
    }
    if (!record) await state.records.remove("devices", id);
    else if (!record.revokedAt)
      await state.records.put("devices", id, { ...record, revokedAt: new Date().toISOString() });
    state.logger.info(`Revoked ${id}.`);
    await state.online.disconnect(id, revoked(id));
  });
}

/** No caller can take a session from a device that it may not use itself. */
async function rebind(state: HubState, asker: Asker, rootSessionId: string, id: string | undefined): Promise<void> {
  checkRoot("bind", rootSessionId);
  const { records } = state;
  const key = hashOf(rootSessionId);
  await state.turns.take(key, async () => {
    const formerId = (await records.get("sessions", key).catch(unlessDamaged))?.deviceId;
    const former = formerId === undefined ? undefined : await records.get("devices", formerId).catch(unlessDamaged);
    const next = id === undefined ? undefined : await findDevice(state, id);
    for (const record of [former, next]) {
      if (record && !(await isAllowed(state, asker, "bind", record, { rootSessionId }))) {
        throw denied(record === next ? `use ${record.id}` : "take that session from its device");
      }
    }
    if (next?.revokedAt) throw revoked(next.id);
    await (next ? records.put("sessions", key, { rootSessionId, deviceId: next.id }) : records.remove("sessions", key));
  });
}

function checkDeviceId(subject: string, deviceId: string): void {
  checkOptions(subject, { deviceId }, { deviceId: deviceIdRule }, ["deviceId"]);
}

function unlessDamaged(thrown: unknown): undefined {
  if (!(thrown instanceof EnvError && thrown.code === "device.record_damaged")) throw thrown;
}
