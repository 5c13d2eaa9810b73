import type { Logger } from "@execenv/core";
import { messageOf, printable } from "@execenv/core/adapter";
import type { Placement } from "../protocol/greetings.ts";
import type { Online } from "./online.ts";
import type { DeviceRecord, Records } from "./records.ts";
import { unknownDevice } from "./refusals.ts";
import type { Turns } from "./turns.ts";
import type { AccessRequest, Device, HubClient, HubOptions } from "./types.ts";

/** What the parts of one hub share. */
export interface HubState {
  records: Records;
  online: Online;
  /** For the changes to one device, code, session or env. */
  turns: Turns;
  authorize: HubOptions["authorize"];
  keepAliveMs: number;
  logger: Required<Logger>;
}

/** Who asks. Whoever has the hub object is an admin without a name. */
export type Asker = Partial<Omit<HubClient, "token">>;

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

/** The one rule of who may do what to a device. It fails closed. */
export async function isAllowed(
  state: HubState,
  asker: Asker,
  action: AccessRequest["action"],
  record: DeviceRecord,
  { owner = asker.owner, rootSessionId, sessionId }: Placement = {},
): Promise<boolean> {
  if ([owner, asker.owner].some((each) => each !== undefined && each !== record.owner)) return false;
  if (!state.authorize) return true;
  const device = describeDevice(state, record);
  try {
    return (await state.authorize({ action, device, client: asker.name, owner, rootSessionId, sessionId })) === true;
  } catch (thrown) {
    state.logger.error(`The authorize hook threw, so the request is refused: ${printable(messageOf(thrown))}`);
    return false;
  }
}
