import type { Logger } from "@execenv/core";
import { messageOf, printable } from "@execenv/core/adapter";
import type { KeyedSlots } from "@execenv/core/internal";
import type { Placement } from "../protocol/greetings.ts";
import type { Device } from "../protocol/hub-api.ts";
import { unknownDevice } from "./errors.ts";
import type { OnlineDevices } from "./online-devices.ts";
import type { HubOptions } from "./options.ts";
import type { DeviceRecord, Records } from "./records.ts";
import type { Principal, RequestChecks } from "./request-checks.ts";
import type { AccessRequest } from "./types.ts";

/** The state that all parts of one hub share. */
export interface HubState {
  records: Records;
  online: OnlineDevices;
  checks: RequestChecks;
  /** One lock per device, invite, session or env, held while that is being changed. */
  locks: KeyedSlots;
  authorize: HubOptions["authorize"];
  keepAliveMs: number;
  logger: Required<Logger>;
}

export async function findDevice({ records }: HubState, id: string): Promise<DeviceRecord> {
  const record = await records.get("devices", id);
  if (!record) throw unknownDevice(id);
  return record;
}

export function describeDevice({ online }: HubState, record: DeviceRecord): Device {
  const { id, name, owner, workspaceRoot, enrolledAt, revokedAt } = record;
  const status = revokedAt ? "revoked" : online.get(id) ? "online" : "offline";
  return { id, name, owner, workspaceRoot, enrolledAt, status };
}

/** Decides all access to a device: the owner must match, and `authorize` must return true. An error means no. */
export async function isAllowed(
  state: HubState,
  principal: Principal,
  action: AccessRequest["action"],
  record: DeviceRecord,
  { owner = principal.owner, rootSessionId, sessionId }: Placement = {},
): Promise<boolean> {
  if ([owner, principal.owner].some((each) => each !== undefined && each !== record.owner)) return false;
  if (!state.authorize) return true;
  const device = describeDevice(state, record);
  try {
    return (
      (await state.authorize({ action, device, client: principal.name, owner, rootSessionId, sessionId })) === true
    );
  } catch (thrown) {
    state.logger.error(`The authorize hook threw, so the request is refused: ${printable(messageOf(thrown))}`);
    return false;
  }
}
