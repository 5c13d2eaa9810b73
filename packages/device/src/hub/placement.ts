import { connectionLost, protocolError } from "../errors.ts";
import type { EnvRequest, Placement } from "../protocol/greetings.ts";
import { denied, identityMismatch, offline, revoked, unbound } from "./errors.ts";
import { HubRoute } from "./hub-route.ts";
import { hashOf } from "./records.ts";
import type { Principal } from "./request-checks.ts";
import { findDevice, type HubState, isAllowed } from "./state.ts";

/** Selects the env's device, checks access, and creates a route to it. It never falls back to another device. */
export async function createRoute(state: HubState, principal: Principal, request: EnvRequest): Promise<HubRoute> {
  const { env, placement, attempt } = request;
  const { deviceId, rootSessionId, sessionId } = placement;
  const record = await findDevice(state, await chooseDevice(state, placement));
  if (!(await isAllowed(state, principal, "connect", record, placement))) throw denied(`use ${record.id}`);
  if (rootSessionId !== undefined && deviceId !== undefined && deviceId !== record.id) {
    throw identityMismatch(rootSessionId, deviceId, record.id);
  }
  if (record.revokedAt) throw revoked(record.id);
  if (attempt > 0) await state.online.waitForReconnect(record.id);
  return state.locks.run(`env ${record.id} ${env.id}`, async () => {
    const previous = state.online.get(record.id)?.routes.get(env.id);
    if (previous && previous.attempt > attempt) throw connectionLost("a later attempt has overtaken this one");
    // The env may have abandoned its previous connection without the hub having noticed yet.
    await previous?.close();
    const device = state.online.get(record.id);
    if (!device) throw offline(record);
    const header = { env, sessionId: sessionId ?? rootSessionId, client: principal.name };
    return new HubRoute(record, device, header, attempt);
  });
}

async function chooseDevice({ records }: HubState, { deviceId, rootSessionId }: Placement): Promise<string> {
  if (rootSessionId === undefined) {
    if (deviceId === undefined) throw protocolError("neither a device nor a session");
    return deviceId;
  }
  const binding = await records.get("sessions", hashOf(rootSessionId));
  if (!binding) throw unbound(rootSessionId);
  return binding.deviceId;
}
