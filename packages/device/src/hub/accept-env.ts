import { failure, onAbort } from "@execenv/core/adapter";
import { structOf } from "@execenv/core/internal";
import type { Call, IncomingCall, OutgoingCall } from "../protocol/call.ts";
import { envRequestRule, negotiate, type SelectedDevice } from "../protocol/greetings.ts";
import { serveCalls } from "../protocol/multiplexer.ts";
import { MAX_SILENT_INTERVALS, type PeerSocket } from "../protocol/peer-socket.ts";
import { nameRule, parse } from "../rules.ts";
import { createRoute } from "./placement.ts";
import type { Principal } from "./request-checks.ts";
import type { HubState } from "./state.ts";

const methodRule = structOf({ method: nameRule });

/** Selects the device for an env that has connected by WebSocket, and then relays the env's calls to that device. */
export async function acceptEnv(state: HubState, principal: Principal, peer: PeerSocket): Promise<void> {
  const hello = await peer.readGreeting();
  const { version, features } = negotiate(hello);
  const { env, placement, attempt } = parse(hello, envRequestRule);
  // Copy only the known fields: the settings are forwarded to the device with every call.
  const settings = { id: env.id, leaseMs: env.leaseMs, shell: env.shell };
  const route = await createRoute(state, principal, { env: settings, placement, attempt });

  const selected: SelectedDevice = { deviceId: route.deviceId, workspaceRoot: route.workspaceRoot };
  peer.sendGreeting({ version, features: features.filter((feature) => route.features.includes(feature)), ...selected });
  // Tolerate a silent client for as long as its lease, since its event loop may only be blocked.
  peer.startKeepAlive(state.keepAliveMs, Math.max(MAX_SILENT_INTERVALS, Math.ceil(env.leaseMs / state.keepAliveMs)));
  void peer.ended.then((reason) => route.end(reason));
  void route.ended.then(({ message }) =>
    peer.close(failure("transport_lost", `The hub has lost the way to the device. ${message}`)),
  );
  void serveCalls(peer, (call, header) => relay(call, route.open(parse(header, methodRule).method)));
}

/** Relays one call. Each leg has its own flow control, so the hub buffers at most one window per direction. */
async function relay(fromEnv: IncomingCall, toDevice: OutgoingCall): Promise<void> {
  onAbort(fromEnv.abortSignal, () => toDevice.cancel());
  copy(fromEnv, toDevice).catch(() => {});
  await copy(toDevice, fromEnv);
  const error = await toDevice.closed;
  if (error) throw error;
}

async function copy(source: Call, destination: Call): Promise<void> {
  for (let part = await source.read(); part; part = await source.read())
    await destination.send(part.channel, part.bytes);
  destination.end();
}
