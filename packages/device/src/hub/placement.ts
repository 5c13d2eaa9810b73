import { linkLost, violation } from "../errors.ts";
import type { EnvRequest, Placement } from "../protocol/greetings.ts";
import { HubRoute } from "./hub-route.ts";
import { hashOf } from "./records.ts";
import { denied, identityMismatch, offline, revoked, unbound } from "./refusals.ts";
import { type Asker, findDevice, type HubState, isAllowed } from "./state.ts";

/** A route to the one device that the request leads to. No other is ever tried. */
export async function place(state: HubState, asker: Asker, request: EnvRequest): Promise<HubRoute> {
  const { env, placement, attempt } = request;
  const { deviceId, rootSessionId, sessionId } = placement;
  const record = await findDevice(state, await chooseDevice(state, placement));
  if (!(await isAllowed(state, asker, "connect", record, placement))) throw denied(`use ${record.id}`);
  if (rootSessionId !== undefined && deviceId !== undefined && deviceId !== record.id) {
    throw identityMismatch(rootSessionId, deviceId, record.id);
  }
  if (record.revokedAt) throw revoked(record.id);
  if (attempt > 0) await state.online.awaitReturn(record.id);
  return state.turns.take(`env ${record.id} ${env.id}`, async () => {
    const other = state.online.get(record.id)?.routes.get(env.id);
    if (other && other.attempt > attempt) throw linkLost("a later attempt has overtaken this one");
    // The env may have given up a connection whose end has not reached us.
    await other?.close();
    const device = state.online.get(record.id);
    if (!device) throw offline(record);
    return new HubRoute(record, device, { env, sessionId: sessionId ?? rootSessionId, client: asker.name }, attempt);
  });
}

async function chooseDevice({ records }: HubState, { deviceId, rootSessionId }: Placement): Promise<string> {
  if (rootSessionId === undefined) {
    if (deviceId === undefined) throw violation("neither a device nor a session");
    return deviceId;
  }
  const binding = await records.get("sessions", hashOf(rootSessionId));
  if (!binding) throw unbound(rootSessionId);
  return binding.deviceId;
}
